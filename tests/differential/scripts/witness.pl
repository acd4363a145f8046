# One line for the whole task: the variables named as arguments, the task's input in hex.
local $/;
my $input = <STDIN>;
print join(" ", map { $ENV{$_} // "unset" } @ARGV), " ", unpack("H*", $input), "\t.\n";
