-- A file without times is read in its own order, or in that of ORDER BY, and row k has the time k ns.
CREATE QUERY as_it_lies AS
  SELECT * FROM 'untimed.csv' MATCH_RECOGNIZE (MEASURES A.day AS a, LAST(day) AS z PATTERN (A B+) DEFINE B AS price < PREV(price));

CREATE QUERY by_day AS
  SELECT * FROM 'untimed.csv' MATCH_RECOGNIZE (
    ORDER BY day MEASURES A.day AS a, LAST(day) AS z PATTERN (A B+) DEFINE B AS price < PREV(price)
  );

CREATE STREAM days FROM 'untimed.csv';
CREATE QUERY followed AS SELECT a.day AS a, b.day AS b MATCHING a := days FOLLOWED BY b := days(price > a.price);
