import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import org.apache.avro.*;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.generic.*;
import org.apache.avro.io.*;
import org.apache.avro.util.RandomData;

/**
 * Answers each line of tab-separated words with a line, using Apache Avro's own library. Records are in Base64.
 *
 * <pre>
 * write  SCHEMA JSON           the record for a value in Avro's JSON encoding
 * random SCHEMA SEED           a random record, with arrays and maps in sized blocks if the seed is odd
 * read   WRITER READER RECORD  the record as text
 * </pre>
 */
class AvroPeer {
  public static void main(String[] arguments) throws IOException {
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    for (String line; (line = in.readLine()) != null; ) {
      String[] words = line.split("\t");
      Schema schema = new Schema.Parser().parse(words[1]);
      out.println(switch (words[0]) {
        case "write" -> write(schema,
            new GenericDatumReader<>(schema).read(null, DecoderFactory.get().jsonDecoder(schema, words[2])), false);
        case "random" -> write(schema,
            new RandomData(schema, 1, Long.parseLong(words[2])).iterator().next(), Long.parseLong(words[2]) % 2 == 1);
        default -> read(schema, new Schema.Parser().parse(words[2]), Base64.getDecoder().decode(words[3]));
      });
    }
  }

  static String write(Schema schema, Object value, boolean sizedBlocks) throws IOException {
    var bytes = new ByteArrayOutputStream();
    Encoder encoder = sizedBlocks
        ? EncoderFactory.get().blockingBinaryEncoder(bytes, null)
        : EncoderFactory.get().binaryEncoder(bytes, null);
    new GenericDatumWriter<>(schema).write(value, encoder);
    encoder.flush();
    return Base64.getEncoder().encodeToString(bytes.toByteArray());
  }

  static String read(Schema writer, Schema reader, byte[] record) throws IOException {
    var model = new GenericData();
    model.addLogicalTypeConversion(new Conversions.DecimalConversion());
    model.addLogicalTypeConversion(new TimeConversions.TimestampMicrosConversion());
    return model.toString(
        new GenericDatumReader<>(writer, reader, model).read(null, DecoderFactory.get().binaryDecoder(record, null)));
  }
}
