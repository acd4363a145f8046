# Writes each word of the input with a count of 1.
$stdin.binmode.each_line do |line|
  line.downcase.scan(/[a-z]+/) { |word| puts "#{word}\t1" }
end
