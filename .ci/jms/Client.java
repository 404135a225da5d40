import jakarta.jms.*;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;

/**
 * A JMS client on a broker's own protocol. The arguments are the class of its connection factory, the URL, a command,
 * topic/NAME or queue/NAME, and options as name=value. Package connectors/amqp/amqptest is its Go face.
 *
 * <p>A message is a line of fields with tabs between them: its kind (map, text, bytes or object), and then
 * PLACE:TYPE:NAME=VALUE for each part, where the place is body, property or header and the rest is URL-encoded.
 */
public class Client {
  static final Map<String, String> options = new HashMap<>();
  static final PrintStream out = new PrintStream(new FileOutputStream(FileDescriptor.out), true, StandardCharsets.UTF_8);

  public static void main(String[] arguments) throws Exception {
    for (int i = 4; i < arguments.length; i++) options.put(arguments[i].split("=", 2)[0], arguments[i].split("=", 2)[1]);
    var factory = (ConnectionFactory) Class.forName(arguments[0]).getConstructor(String.class).newInstance(arguments[1]);
    try (Connection connection = factory.createConnection()) {
      String command = arguments[2], name = arguments[3].substring("topic/".length());
      Session session = connection.createSession(switch (command) {
        case "send" -> Session.SESSION_TRANSACTED;
        case "drain" -> Session.CLIENT_ACKNOWLEDGE;
        default -> Session.AUTO_ACKNOWLEDGE;
      });
      Destination destination = arguments[3].startsWith("topic/") ? session.createTopic(name) : session.createQueue(name);
      connection.start();
      switch (command) {
        case "send" -> send(session, session.createProducer(destination));
        case "consume" -> consume(session.createConsumer(destination, options.get("selector")));
        default -> drain(session, destination);
      }
    }
    System.exit(0);
  }

  /** Sends the lines of standard input, at a rate if there is one. */
  static void send(Session session, MessageProducer producer) throws Exception {
    double rate = Double.parseDouble(options.getOrDefault("rate", "0"));
    var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    long start = System.nanoTime(), sent = 0;
    for (String line; (line = lines.readLine()) != null; ) {
      String[] fields = line.split("\t");
      Message message = switch (fields[0]) {
        case "map" -> session.createMapMessage();
        case "text" -> session.createTextMessage();
        case "bytes" -> session.createBytesMessage();
        default -> session.createObjectMessage(new ArrayList<>(List.of(1)));
      };
      int priority = Message.DEFAULT_PRIORITY;
      for (int i = 1; i < fields.length; i++) {
        String[] part = fields[i].split("[:=]", 4);
        String name = decode(part[2]), text = decode(part[3]);
        if (part[0].equals("property")) message.setObjectProperty(name, parse(part[1], text));
        else if (name.equals("JMSType") && part[0].equals("header")) message.setJMSType(text);
        else if (name.equals("JMSCorrelationID") && part[0].equals("header")) message.setJMSCorrelationID(text);
        else if (part[0].equals("header")) priority = Integer.parseInt(text);
        else if (message instanceof MapMessage map) map.setObject(name, parse(part[1], text));
        else if (message instanceof TextMessage body) body.setText(text);
        else if (message instanceof BytesMessage body) body.writeBytes(text.getBytes(StandardCharsets.UTF_8));
      }
      if (rate > 0) Thread.sleep(Math.max(0, (long) (sent * 1000 / rate) - (System.nanoTime() - start) / 1_000_000));
      producer.send(message, DeliveryMode.PERSISTENT, priority, 0);
      if (++sent % 1000 == 0 || rate > 0) session.commit();
    }
    session.commit();
  }

  static Object parse(String type, String text) {
    return switch (type) {
      case "Boolean" -> Boolean.valueOf(text);
      case "Byte" -> Byte.valueOf(text);
      case "Short" -> Short.valueOf(text);
      case "Integer" -> Integer.valueOf(text);
      case "Long" -> Long.valueOf(text);
      case "Float" -> Float.valueOf(text);
      case "Double" -> Double.valueOf(text);
      case "Character" -> Character.valueOf(text.charAt(0));
      case "Bytes" -> text.getBytes(StandardCharsets.UTF_8);
      case "Null" -> null;
      default -> text;
    };
  }

  /** Prints "ready", and then each message until standard input ends. */
  static void consume(MessageConsumer consumer) throws Exception {
    consumer.setMessageListener(message -> {
      try {
        out.println(describe(message));
      } catch (JMSException fault) {
        fault.printStackTrace();
        System.exit(1);
      }
    });
    out.println("ready");
    System.in.readAllBytes();
  }

  static String describe(Message message) throws JMSException {
    var line = new StringBuilder();
    if (message instanceof MapMessage map) {
      line.append("map");
      for (Enumeration<?> names = map.getMapNames(); names.hasMoreElements(); ) {
        String name = (String) names.nextElement();
        add(line, "body", name, map.getObject(name));
      }
    } else if (message instanceof TextMessage text) {
      add(line.append("text"), "body", "", text.getText());
    } else if (message instanceof BytesMessage) {
      add(line.append("bytes"), "body", "", message.getBody(byte[].class));
    } else {
      line.append("object");
    }
    for (Enumeration<?> names = message.getPropertyNames(); names.hasMoreElements(); ) {
      String name = (String) names.nextElement();
      add(line, "property", name, message.getObjectProperty(name));
    }
    add(line, "header", "JMSMessageID", message.getJMSMessageID());
    add(line, "header", "JMSType", message.getJMSType());
    add(line, "header", "JMSCorrelationID", message.getJMSCorrelationID());
    add(line, "header", "JMSPriority", message.getJMSPriority());
    add(line, "header", "JMSDeliveryMode", message.getJMSDeliveryMode());
    add(line, "header", "JMSTimestamp", message.getJMSTimestamp());
    return line.toString();
  }

  static void add(StringBuilder line, String place, String name, Object value) {
    String type = value == null ? "Null" : value instanceof byte[] ? "Bytes" : value.getClass().getSimpleName();
    String text = value instanceof byte[] bytes ? new String(bytes, StandardCharsets.UTF_8) : String.valueOf(value);
    line.append('\t').append(place).append(':').append(type).append(':').append(encode(name)).append('=').append(encode(text));
  }

  /** Reads and acknowledges a number of MapMessages, and prints the nanoseconds that it took. */
  static void drain(Session session, Destination destination) throws Exception {
    long count = Long.parseLong(options.get("count")), start = System.nanoTime();
    MessageConsumer consumer = session.createConsumer(destination);
    for (long n = 1; n <= count; n++) {
      var map = (MapMessage) Objects.requireNonNull(consumer.receive(60_000), "too few messages");
      for (Enumeration<?> names = map.getMapNames(); names.hasMoreElements(); ) map.getObject((String) names.nextElement());
      if (n % 500 == 0 || n == count) map.acknowledge();
    }
    consumer.close();
    out.println(System.nanoTime() - start);
  }

  static String encode(String text) {
    return java.net.URLEncoder.encode(text, StandardCharsets.UTF_8);
  }

  static String decode(String text) {
    return java.net.URLDecoder.decode(text, StandardCharsets.UTF_8);
  }
}
