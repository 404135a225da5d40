package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// withTopics makes topics that last while a function runs.
func withTopics(broker string, partitions int32, topics []string, use func()) {
	client := must(kgo.NewClient(kgo.SeedBrokers(broker)))
	defer client.Close()
	admin := kadm.NewClient(client)
	check(must(admin.CreateTopics(context.Background(), partitions, 1, nil, topics...)).Error())
	defer func() { must(admin.DeleteTopics(context.Background(), topics...)) }()
	use()
}

func freshTopic() string { return fmt.Sprint("bench-", time.Now().UnixNano()) }

// kafka runs each query over half as many events as Nexmark has, on two partitions.
func (b *bench) kafka() {
	broker, input := b.broker(), freshTopic()
	withTopics(broker, 2, []string{input + "-bids", input + "-auctions"}, func() {
		// The last bids, of no price and for no auction, close the windows of Kafka Streams in both partitions.
		b.runWeir(`CREATE STREAM bids (auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR, url VARCHAR, dateTime BIGINT, extra VARCHAR) FROM '${DATA}/bid.jsonl' TIMESTAMP BY dateTime;
			INSERT INTO 'kafka://${TOPIC}-bids' WITH (key = 'auction') SELECT * FROM bids;
			INSERT INTO 'kafka://${TOPIC}-auctions' WITH (key = 'id') SELECT * FROM '${DATA}/auction.jsonl' TIMESTAMP BY dateTime;`,
			os.DevNull, "--param", "DATA="+b.nexmarkInput(b.events/2), "--param", "TOPIC="+broker+"/"+input)
		b.runWeir(`CREATE STREAM last (auction BIGINT, bidder BIGINT, price BIGINT, dateTime BIGINT) TIMESTAMP BY dateTime;
			INSERT INTO 'kafka://${TOPIC}-bids' WITH (key = 'auction') SELECT * FROM last;
			INSERT INTO last VALUES (1, 0, 0, ${END}), (2, 0, 0, ${END}), (3, 0, 0, ${END}), (4, 0, 0, ${END}), (5, 0, 0, ${END}), (6, 0, 0, ${END});`,
			os.DevNull, "--param", fmt.Sprint("END=", nexmarkStart+b.events), "--param", "TOPIC="+broker+"/"+input)
		b.kafkaQueries(broker, input)
	})
}

func (b *bench) kafkaQueries(broker, input string) {
	ourTables, ours := b.sections("kafka.cql")
	theirTables, theirs := b.sections("kafka.sql")
	// run gives an engine a topic and a folder of its own, and reads what it has committed.
	run := func(engine func(topic string, fill *strings.Replacer) cost) (took cost, got digest) {
		topic := freshTopic()
		withTopics(broker, 2, []string{topic}, func() {
			took = engine(topic, strings.NewReplacer("${BROKER}", broker, "${INPUT}", input, "${STATE}", b.fresh("state")))
			read, results := command("kcat", "-C", "-e", "-q", "-b", broker, "-t", topic, "-X", "isolation.level=read_committed"), must(os.Create(b.fresh("results")+"/topic"))
			read.Stdout = results
			output(read)
			check(results.Close())
			got = digestOf(results.Name(), 0)
		})
		return took, got
	}
	heading("query", "weir, s", "CPU s", "MB", "Flink, s", "CPU s", "MB", "Kafka Streams, s", "CPU s", "MB", "ratio of CPU to the better")
	for i, query := range ours {
		took, got := run(func(topic string, fill *strings.Replacer) cost {
			return b.runWeir(fill.Replace(ourTables+"INSERT INTO 'kafka://${BROKER}/"+topic+"' "+query.text), os.DevNull, "--state", fill.Replace("${STATE}"))
		})
		if b.alone {
			row(append([]string{query.name}, took.cells()...)...)
			continue
		}
		flink, byFlink := run(func(topic string, fill *strings.Replacer) cost {
			return b.flink(fill.Replace(theirTables + fmt.Sprintf(`CREATE TABLE results WITH ('connector' = 'kafka', 'topic' = '%s', 'properties.bootstrap.servers' = '${BROKER}', 'format' = 'json',
				'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = '%[1]s', 'properties.transaction.timeout.ms' = '600000',
				'properties.batch.size' = '262144', 'properties.linger.ms' = '100') AS %s`, topic, theirs[i].text)))
		})
		streams, byStreams := run(func(topic string, _ *strings.Replacer) cost {
			took, _ := b.java("Streams", query.name, broker, input, topic)
			return took
		})
		b.agree(query.name, "Flink", got, byFlink)
		b.agree(query.name, "Kafka Streams", got, byStreams)
		row(slices.Concat([]string{query.name}, took.cells(), flink.cells(), streams.cells(), []string{figure(min(flink.cpu, streams.cpu) / took.cpu)})...)
	}
	fmt.Println("\nThe target is a ratio of 5.")
}
