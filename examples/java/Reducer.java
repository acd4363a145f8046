// Sums each word's counts. Lines arrive sorted, so equal words are adjacent.
import java.io.*;

public class Reducer {
    public static void main(String[] arguments) throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in));
        String current = null;
        long total = 0;
        for (String line; (line = input.readLine()) != null; ) {
            String[] fields = line.split("\t");
            if (!fields[0].equals(current)) {
                if (current != null) System.out.println(current + "\t" + total);
                current = fields[0];
                total = 0;
            }
            total += Long.parseLong(fields[1]);
        }
        if (current != null) System.out.println(current + "\t" + total);
    }
}
