-- INSERT feeds a stream on the embedded broker, and rows for an address have the clock's time.
CREATE STREAM orders (id BIGINT) FROM 'topic://orders' WITH (durable = 'billing');
CREATE QUERY seen AS SELECT id FROM orders;
AT 5 INSERT INTO orders VALUES (1);
AT 5000 INSERT INTO 'notes.jsonl' (id) VALUES (2), (3);
AT 7000 INSERT INTO 'notes.jsonl' (id) VALUES (4);
