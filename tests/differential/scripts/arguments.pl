1 while <STDIN>;
print join(" ", map { unpack("H*", $_) } @ARGV), "\n";
