-- What * gives, keys that are expressions or NULL, JSON fields, and a pattern inside an EQL query.
CREATE STREAM calls (line VARCHAR, cost DECIMAL(5,2), detail JSON);
CREATE FUNCTION doubled(x) AS x * 2;

CREATE QUERY all_rows AS
  SELECT * FROM calls MATCH_RECOGNIZE (
    PARTITION BY line ORDER BY ELEMENT_TIME MEASURES CLASSIFIER() AS role, SUM(cost) AS so_far, 1 AS one
    ALL ROWS PER MATCH WITH UNMATCHED ROWS
    PATTERN (cheap dear) DEFINE dear AS cost > doubled(CHEAP.cost)
  );

CREATE QUERY by_expression AS
  SELECT * FROM calls MATCH_RECOGNIZE (
    PARTITION BY UPPER(line) MEASURES A.detail.zone, AVG(cost) AS mean PATTERN (A B) DEFINE B AS B.detail.zone <> A.detail.zone
  );

CREATE QUERY renamed_key AS
  SELECT * FROM calls MATCH_RECOGNIZE (PARTITION BY line MEASURES COUNT(*) AS n, A.line AS line PATTERN (A{2}));

CREATE QUERY in_eql AS
  SELECT SUM(m.cost) AS last_two FROM calls MATCH_RECOGNIZE (MEASURES B.cost AS cost ALL MATCHES PATTERN (A B)) AS m RETAIN 2 EVENTS;

CREATE QUERY counted AS
  SELECT COUNT(*) AS pairs FROM calls MATCH_RECOGNIZE (PATTERN (A B));

AT 1000 INSERT INTO calls VALUES ('a', 1.00, '{"zone":1}'), (NULL, 1.50, '{"zone":1}');
AT 2000 INSERT INTO calls VALUES ('A', 2.50, '{"zone":2}'), (NULL, 3.25, '{"zone":1}');
AT 3000 INSERT INTO calls VALUES ('a', 2.00, '{"zone":3}');
