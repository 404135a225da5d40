import com.espertech.esper.common.client.configuration.Configuration;
import com.espertech.esper.compiler.client.*;
import com.espertech.esper.runtime.client.*;

/** Runs a case of embedded.go on Esper, in one thread. Arguments: the case, and the events of the warm-up and of the timed part. */
public class Esper {
  static final int SYMBOLS = 1000;

  public static class Tick {
    String symbol;
    long price, volume;

    public String getSymbol() { return symbol; }
    public long getPrice() { return price; }
    public long getVolume() { return volume; }
  }

  /** A subscriber is the quickest way to get results. */
  public static class Tally {
    long rows, sum;

    public void update(String symbol, Long value) {
      rows++;
      sum += value;
    }
  }

  public static void main(String[] arguments) throws Exception {
    var configuration = new Configuration();
    configuration.getCommon().addEventType(Tick.class);
    configuration.getCompiler().getByteCode().setAllowSubscriber(true);
    configuration.getCompiler().getExpression().setIntegerDivision(true);
    configuration.getRuntime().getThreading().setInternalTimerEnabled(false);
    configuration.getRuntime().getThreading().setListenerDispatchPreserveOrder(false);
    configuration.getRuntime().getExecution().setDisableLocking(true);
    var runtime = EPRuntimeProvider.getDefaultRuntime(configuration);
    boolean vwap = arguments[0].equals("vwap");
    // One statement with a parameter is compiled once. Each deployment loads its own copy of the classes, which the JIT warms apart.
    var compiled = EPCompilerProvider.getCompiler().compile(vwap
        ? "select 'a' as symbol, sum(price * volume) / sum(volume) from Tick(symbol = ?::string)#length(100)"
        : "select symbol, sum(volume) from Tick group by symbol", new CompilerArguments(configuration));
    var tally = new Tally();
    var symbols = new String[SYMBOLS];
    for (int i = 0; i < SYMBOLS; i++) {
      String symbol = symbols[i] = "S" + i;
      if (vwap || i == 0) {
        var options = new DeploymentOptions();
        if (vwap) options.setStatementSubstitutionParameter(statement -> statement.setObject(1, symbol));
        runtime.getDeploymentService().deploy(compiled, options).getStatements()[0].setSubscriber(tally);
      }
    }
    var sender = runtime.getEventService().getEventSender("Tick");
    int warmUp = Integer.parseInt(arguments[1]), events = Integer.parseInt(arguments[2]);
    Clock clock = null;
    long random = 1;
    for (int i = -warmUp; i < events; i++) {
      if (i == 0) clock = new Clock();
      random = random * 6364136223846793005L + 1442695040888963407L;
      var tick = new Tick();
      tick.symbol = symbols[(int) ((random >>> 44) % SYMBOLS)];
      tick.price = 1000 + (random >>> 32 & 1023);
      tick.volume = 1 + (random >>> 20 & 255);
      sender.sendEvent(tick);
    }
    clock.finish(tally.rows + " " + tally.sum);
  }
}
