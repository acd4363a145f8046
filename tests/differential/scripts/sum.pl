# Adds up the last field over neighbours with the same key.
my ($key, $sum);
while (<STDIN>) {
    my ($next, $count) = /^(.*)\t(-?\d+)$/s or die "bad line";
    if (defined $key && $next ne $key) { print "$key\t$sum\n"; $sum = 0 }
    ($key, $sum) = ($next, $sum + $count);
}
print "$key\t$sum\n" if defined $key;
