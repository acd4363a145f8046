# Sums each word's counts. Lines arrive sorted, so equal words are adjacent.
current, total = nil, 0
$stdin.each_line(chomp: true) do |line|
  word, count = line.split("\t")
  if word != current
    puts "#{current}\t#{total}" if current
    current, total = word, 0
  end
  total += Integer(count)
end
puts "#{current}\t#{total}" if current
