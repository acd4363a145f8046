// Called for each line. The key is the line's byte offset in its file.
function map(key, value, context) {
  for (const word of value.toLowerCase().match(/[a-z]+/g) ?? []) context.write(word, 1);
}

// Called for each word. The values are strings, read one at a time.
function reduce(key, values, context) {
  let total = 0;
  while (values.hasNext()) total += Number(values.next());
  context.write(key, total);
}
