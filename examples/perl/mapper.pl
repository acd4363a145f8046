# Writes each word of the input with a count of 1.
use strict;
use warnings;

while (my $line = <STDIN>) {
    print "$_\t1\n" for lc($line) =~ /[a-z]+/g;
}
