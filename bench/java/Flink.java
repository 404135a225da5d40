import java.nio.file.*;
import java.util.*;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.*;

/** Runs a file of SQL in one process that listens on loopback alone. SET statements come first, and the last statement is the job. */
public class Flink {
  public static void main(String[] arguments) throws Exception {
    var settings = new HashMap<>(Map.of("parallelism.default", "" + Runtime.getRuntime().availableProcessors(),
        "pipeline.object-reuse", "true", "state.backend.type", "hashmap", "table.local-time-zone", "UTC",
        "taskmanager.memory.managed.size", "512m", "rest.bind-port", "0", "restart-strategy.type", "none"));
    for (var key : List.of("jobmanager.bind-host", "jobmanager.rpc.address", "taskmanager.bind-host", "taskmanager.host", "rest.address", "rest.bind-address")) {
      settings.put(key, "127.0.0.1");
    }
    var statements = new ArrayList<String>();
    for (var statement : Files.readString(Path.of(arguments[0])).replaceAll("(?m)^--.*", "").split(";\\s*(\\n|$)")) {
      if (statement.strip().startsWith("SET ")) {
        settings.put(statement.split("'")[1], statement.split("'")[3]);
      } else if (!statement.isBlank()) {
        statements.add(statement);
      }
    }
    var tables = TableEnvironment.create(Configuration.fromMap(settings));
    TableResult job = null;
    for (var statement : statements) {
      job = tables.executeSql(statement);
    }
    var clock = new Clock();
    job.getJobClient().get().getJobExecutionResult().get();
    clock.finish("");
  }
}
