// Writes each word of the input with a count of 1.
using System;
using System.IO;
using System.Text.RegularExpressions;

static class Mapper
{
    static void Main()
    {
        // Console.Out would make a system call for each line.
        using (var output = new StreamWriter(Console.OpenStandardOutput()))
            for (string line; (line = Console.ReadLine()) != null;)
                foreach (Match word in Regex.Matches(line.ToLowerInvariant(), "[a-z]+"))
                    output.WriteLine(word.Value + "\t1");
    }
}
