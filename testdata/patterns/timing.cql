-- A match carries the first instant at which no later row could change it.
CREATE STREAM bids (n BIGINT, price BIGINT);

-- The later match does not wait for the earlier one.
CREATE QUERY outbid AS
  SELECT * FROM bids MATCH_RECOGNIZE (
    MEASURES A.n AS bid, C.n AS beaten_by AFTER MATCH SKIP TO NEXT ROW
    PATTERN (A B*? C) DEFINE C AS price > A.price
  );

-- Its number depends on the earlier one, so here it does.
CREATE QUERY numbered AS
  SELECT * FROM bids MATCH_RECOGNIZE (
    MEASURES A.n AS bid, MATCH_NUMBER() AS nth AFTER MATCH SKIP TO NEXT ROW
    PATTERN (A B*? C) DEFINE C AS price > A.price
  );

CREATE QUERY exclusive AS
  SELECT * FROM bids MATCH_RECOGNIZE (MEASURES FIRST(n) AS since, COUNT(*) AS bids PATTERN (A+) WITHIN 2 SECONDS);

CREATE QUERY inclusive AS
  SELECT * FROM bids MATCH_RECOGNIZE (MEASURES FIRST(n) AS since, COUNT(*) AS bids PATTERN (A+) WITHIN INCLUSIVE 2 SECONDS);

AT 1000 INSERT INTO bids VALUES (1, 50);
AT 2000 INSERT INTO bids VALUES (2, 10);
AT 3000 INSERT INTO bids VALUES (3, 20);
AT 4000 INSERT INTO bids VALUES (4, 60);
ADVANCE TIME TO 5500;
