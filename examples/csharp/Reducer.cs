// Sums each word's counts. Lines arrive sorted, so equal words are adjacent.
using System;

static class Reducer
{
    static void Main()
    {
        string current = null;
        long total = 0;
        for (string line; (line = Console.ReadLine()) != null;)
        {
            var fields = line.Split('\t');
            if (fields[0] != current)
            {
                if (current != null) Console.WriteLine(current + "\t" + total);
                current = fields[0];
                total = 0;
            }
            total += long.Parse(fields[1]);
        }
        if (current != null) Console.WriteLine(current + "\t" + total);
    }
}
