function map(key, value, context) {
  for (const word of value.split(/[^a-zA-Z]/)) if (word) context.write(word.toLowerCase(), 1);
}

function reduce(key, values, context) {
  let total = 0;
  while (values.hasNext()) total += parseInt(values.next());
  context.write(key, total);
}
