import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;

import com.google.gson.Gson;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.RunningJob;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/** Many streaming jobs in one JVM. Each line in is a JSON list of flags; each line out tells how that job ended. */
public class JobLoop extends StreamJob {
    public static void main(String[] unused) throws Exception {
        var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err);
        var json = new Gson();
        for (String line; (line = requests.readLine()) != null; ) {
            var job = new JobLoop();
            var succeeded = false;
            try {
                succeeded = ToolRunner.run(job, json.fromJson(line, String[].class)) == 0;
            } catch (Exception refusal) {
                refusal.printStackTrace();
            }
            var counters = succeeded ? scriptCounters(job.running_) : Map.of();
            answers.println(json.toJson(Map.of("succeeded", succeeded, "counters", counters)));
        }
        System.exit(0);
    }

    private static Map<String, Map<String, Long>> scriptCounters(RunningJob job) throws Exception {
        var groups = new HashMap<String, Map<String, Long>>();
        for (Counters.Group group : job.getCounters()) {
            var name = group.getName();
            if (!name.startsWith("org.apache.hadoop.") && !name.equals("Shuffle Errors")) {
                var counts = groups.computeIfAbsent(name, absent -> new HashMap<>());
                group.forEach(counter -> counts.put(counter.getName(), counter.getValue()));
            }
        }
        return groups;
    }
}
