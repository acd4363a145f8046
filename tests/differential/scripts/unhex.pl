# Writes any bytes at all, to stdout or with the argument "stderr" to both.
while (<STDIN>) {
    chomp;
    print STDERR pack("H*", $_) if @ARGV;
    print pack("H*", $_);
}
