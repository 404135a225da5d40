import org.apache.activemq.broker.*;
import org.apache.activemq.command.ConnectionInfo;

/** Runs ActiveMQ Classic for tests. The arguments are its folder, its first port and the password. */
public class Classic {
  public static void main(String[] arguments) throws Exception {
    String folder = arguments[0], password = arguments[2];
    int port = Integer.parseInt(arguments[1]);
    System.setProperty("javax.net.ssl.keyStore", folder + "/keystore.p12");
    System.setProperty("javax.net.ssl.keyStorePassword", password);
    BrokerPlugin users = next -> new BrokerFilter(next) {
      public void addConnection(ConnectionContext context, ConnectionInfo info) throws Exception {
        String user = info.getUserName();
        if (user != null && !(user.equals("weir") && password.equals(info.getPassword()))) {
          throw new SecurityException("wrong user or password");
        }
        super.addConnection(context, info);
      }
    };
    var broker = new BrokerService();
    broker.setDataDirectory(folder + "/data");
    broker.setUseJmx(false);
    broker.setPlugins(new BrokerPlugin[] {users});
    // Without the transformer, an OpenWire consumer sees every AMQP message as bytes.
    broker.addConnector("amqp://127.0.0.1:" + port + "?transport.transformer=jms&wireFormat.idleTimeout=10000");
    broker.addConnector("amqp+ssl://127.0.0.1:" + (port + 1));
    broker.addConnector("tcp://127.0.0.1:" + (port + 2));
    broker.start();
    System.out.println("Test broker started");
    broker.waitUntilStopped();
  }
}
