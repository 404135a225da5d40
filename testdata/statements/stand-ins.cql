-- A test contacts no broker: INSERT feeds the topic, and what would be sent is traced under its address.
CREATE STREAM payments (at BIGINT, amount DOUBLE) FROM 'kafka://localhost:9092/payments' TIMESTAMP BY at WITH (start = 'earliest');
INSERT INTO 'kafka://localhost:9092/large' WITH (key = 'id') SELECT MESSAGE_KEY AS id, amount FROM payments WHERE amount > 100;
INSERT INTO 'notes.csv' (n, note) VALUES (1, 'one'), (2, NULL);
INSERT INTO payments VALUES (1000, 500), (2000, 5);
INSERT INTO payments (at, amount, MESSAGE_KEY) VALUES (3000, 101, 'k');
