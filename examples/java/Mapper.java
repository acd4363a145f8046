// Writes each word of the input with a count of 1.
import java.io.*;
import java.util.Locale;

public class Mapper {
    public static void main(String[] arguments) throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in));
        try (var output = new BufferedWriter(new OutputStreamWriter(System.out))) {
            for (String line; (line = input.readLine()) != null; )
                for (String word : line.toLowerCase(Locale.ROOT).split("[^a-z]+"))
                    if (!word.isEmpty()) output.write(word + "\t1\n");
        }
    }
}
