CREATE STREAM ticks (sym VARCHAR, price BIGINT);
CREATE QUERY counted AS SELECT price, PREV(1, price) AS a, PREV(2, price) AS b, PRIOR(2, price) AS c FROM ticks RETAIN 2 EVENTS;
CREATE QUERY timed AS SELECT price, PREV(1, price) AS before FROM ticks RETAIN 2 SECONDS PARTITION BY sym;
CREATE QUERY batched AS SELECT price, PREV(1, price) AS before FROM ticks RETAIN BATCH OF 2 EVENTS;
AT 1000 INSERT INTO ticks VALUES ('a', 1), ('b', 2);
AT 2000 INSERT INTO ticks VALUES ('a', 3);
AT 4000 INSERT INTO ticks VALUES ('a', 4);
