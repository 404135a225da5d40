-- Rows of one second share a text only where the format and the zone allow it.
CREATE STREAM s (ms BIGINT, zone VARCHAR);
SELECT ms, TO_CHAR(TO_TIMESTAMP(ms, 'ms'), 'HH24:MI:SS') AS whole, TO_CHAR(TO_TIMESTAMP(ms, 'ms'), 'SS.MS') AS fine,
  TO_CHAR(TO_TIMESTAMP(ms, 'ms'), 'HH24', zone) AS zoned FROM s;
AT 1000 INSERT INTO s VALUES (-1, 'UTC'), (0, 'UTC'), (1, 'Asia/Tokyo'), (999, 'UTC'), (1000, 'UTC');
