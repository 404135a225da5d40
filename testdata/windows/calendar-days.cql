-- Berlin's clocks go forward on 29 March and back on 25 October, so those days have 23 and 25 hours.
CREATE STREAM s (v BIGINT);
CREATE QUERY days AS SELECT window_start, window_end, SUM(v) AS total FROM s [TUMBLE 1 DAY TIME ZONE 'Europe/Berlin'];
CREATE QUERY hours AS SELECT window_start, SUM(v) AS total FROM s [TUMBLE 1 HOUR TIME ZONE 'Asia/Kolkata'];
AT TIMESTAMP '2026-03-28 23:00:00' INSERT INTO s VALUES (1);
AT TIMESTAMP '2026-03-29 21:59:59' INSERT INTO s VALUES (2);
AT TIMESTAMP '2026-03-29 22:00:00' INSERT INTO s VALUES (4);
AT TIMESTAMP '2026-10-25 22:30:00' INSERT INTO s VALUES (8);
