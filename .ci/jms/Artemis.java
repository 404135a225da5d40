import java.util.Set;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.security.CheckType;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager;

/** Runs ActiveMQ Artemis for tests. The arguments are its folder, its first port and the password. */
public class Artemis {
  public static void main(String[] arguments) throws Exception {
    String folder = arguments[0], password = arguments[2];
    int port = Integer.parseInt(arguments[1]);
    String amqp = "?protocols=AMQP;amqpIdleTimeout=10000";
    var configuration = new ConfigurationImpl();
    configuration.setBrokerInstance(new java.io.File(folder));
    configuration.setJournalType(JournalType.NIO).setJMXManagementEnabled(false).setMaxDiskUsage(-1)
        // It pages from here on. The default, half of the heap, leaves too little for the pages that it reads.
        .setGlobalMaxSize(192L << 20)
        // The manual asks for this, and on a slow machine the kill tests need it.
        .addAddressSetting("#", new AddressSettings().setMaxDeliveryAttempts(-1))
        .addAcceptorConfiguration("amqp", "tcp://127.0.0.1:" + port + amqp)
        .addAcceptorConfiguration("tls", "tcp://127.0.0.1:" + (port + 1) + amqp + ";saslMechanisms=PLAIN;sslEnabled=true"
            + ";keyStorePath=" + folder + "/keystore.p12;keyStorePassword=" + password)
        .addAcceptorConfiguration("core", "tcp://127.0.0.1:" + (port + 2) + "?protocols=CORE");
    var server = ActiveMQServers.newActiveMQServer(configuration, null, new ActiveMQSecurityManager() {
      public boolean validateUser(String user, String given) {
        return user == null || user.equals("weir") && password.equals(given);
      }

      public boolean validateUserAndRole(String user, String given, Set<Role> roles, CheckType check) {
        return validateUser(user, given);
      }
    }, true);
    server.start();
    if (!server.isActive()) System.exit(1);
    Runtime.getRuntime().addShutdownHook(new Thread(() -> {
      try {
        server.stop();
      } catch (Exception fault) {
        fault.printStackTrace();
      }
    }));
    System.out.println("Test broker started");
    Thread.currentThread().join();
  }
}
