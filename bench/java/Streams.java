import com.fasterxml.jackson.databind.*;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.state.*;

/** Runs a query of kafka.cql on Kafka Streams, until it has committed all its input. Arguments: the query, the broker, the input's prefix, the output. */
public class Streams {
  public record Bid(long auction, long bidder, long price, long dateTime) {}
  public record Auction(long id, long seller, long category, long dateTime) {}
  public record Total(long auction, long ends, long bids, long total) {}
  public record Joined(long auction, long bidder, long price, long dateTime, long seller, long category) {}

  static final ObjectMapper JSON = new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);
  static final Duration WINDOW = Duration.ofSeconds(10);

  static <T> Serde<T> json(Class<T> type) {
    ObjectReader reader = JSON.readerFor(type);
    ObjectWriter writer = JSON.writerFor(type);
    return Serdes.serdeFrom((topic, value) -> {
      try { return value == null ? null : writer.writeValueAsBytes(value); } catch (Exception e) { throw new IllegalStateException(e); }
    }, (topic, bytes) -> {
      try { return bytes == null ? null : reader.readValue(bytes); } catch (Exception e) { throw new IllegalStateException(e); }
    });
  }

  public static void main(String[] arguments) throws Exception {
    String query = arguments[0], broker = arguments[1], input = arguments[2], output = arguments[3];
    var builder = new StreamsBuilder();
    var topics = new ArrayList<>(List.of(input + "-bids"));
    // The topics are keyed by auction and their records carry the events' times, so nothing is repartitioned.
    var bids = builder.stream(topics.get(0), Consumed.with(Serdes.String(), json(Bid.class)));
    switch (query) {
      case "filter" -> bids.filter((key, bid) -> bid.price > 1_000_000).to(output, Produced.with(Serdes.String(), json(Bid.class)));
      case "window" -> bids.groupByKey().windowedBy(TimeWindows.ofSizeWithNoGrace(WINDOW))
          .aggregate(() -> new Total(0, 0, 0, 0), (key, bid, sum) -> new Total(bid.auction, 0, sum.bids + 1, sum.total + bid.price), Materialized.with(Serdes.String(), json(Total.class)))
          .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded())).toStream().filter((window, sum) -> sum.total > 0)
          .map((window, sum) -> KeyValue.pair(window.key(), new Total(sum.auction, window.window().end(), sum.bids, sum.total)))
          .to(output, Produced.with(Serdes.String(), json(Total.class)));
      default -> {
        topics.add(input + "-auctions");
        bids.join(builder.stream(topics.get(1), Consumed.with(Serdes.String(), json(Auction.class))),
                (bid, auction) -> new Joined(bid.auction, bid.bidder, bid.price, bid.dateTime, auction.seller, auction.category),
                JoinWindows.ofTimeDifferenceAndGrace(Duration.ZERO, WINDOW).before(WINDOW.minusMillis(1)), StreamJoined.with(Serdes.String(), json(Bid.class), json(Auction.class)))
            .to(output, Produced.with(Serdes.String(), json(Joined.class)));
      }
    }
    var settings = new Properties();
    settings.putAll(Map.of("application.id", output, "bootstrap.servers", broker, "processing.guarantee", "exactly_once_v2", "commit.interval.ms", 1000,
        "num.stream.threads", Runtime.getRuntime().availableProcessors(), "state.dir", System.getProperty("java.io.tmpdir"), "producer.batch.size", 1 << 18,
        "statestore.cache.max.bytes", 256 << 20, "dsl.store.suppliers.class", BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers.class, "consumer.max.poll.records", 10_000));
    var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", broker));
    var latest = new HashMap<TopicPartition, OffsetSpec>();
    admin.describeTopics(topics).allTopicNames().get().forEach((topic, about) -> about.partitions().forEach(p -> latest.put(new TopicPartition(topic, p.partition()), OffsetSpec.latest())));
    var ends = admin.listOffsets(latest).all().get();

    var streams = new KafkaStreams(builder.build(), settings);
    var running = new CountDownLatch(1);
    streams.setStateListener((now, before) -> {
      if (now == KafkaStreams.State.RUNNING) running.countDown();
      if (now == KafkaStreams.State.ERROR) Runtime.getRuntime().halt(1);
    });
    streams.start();
    running.await();
    var clock = new Clock();
    for (boolean done = false; !done; Thread.sleep(200)) {
      var committed = admin.listConsumerGroupOffsets(output).partitionsToOffsetAndMetadata().get();
      done = ends.entrySet().stream().allMatch(end -> committed.get(end.getKey()) != null && committed.get(end.getKey()).offset() >= end.getValue().offset());
    }
    clock.finish("");
  }
}
