# Sums each word's counts. Lines arrive sorted, so equal words are adjacent.
use strict;
use warnings;

my ($current, $total);
while (my $line = <STDIN>) {
    chomp $line;
    my ($word, $count) = split /\t/, $line;
    if (defined $current && $word ne $current) {
        print "$current\t$total\n";
        $total = 0;
    }
    $current = $word;
    $total += $count;
}
print "$current\t$total\n" if defined $current;
