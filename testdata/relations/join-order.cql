-- Comma lists follow their equalities and keep their columns in order. Bundles outlive a view.
CREATE STREAM s (k VARCHAR, v BIGINT);
CREATE STREAM u (k VARCHAR, w BIGINT);
CREATE TABLE t (k VARCHAR PRIMARY KEY, r BIGINT);
CREATE VIEW three AS SELECT * FROM t, u [RANGE 2], s [RANGE 3] WHERE s.k = u.k AND s.k = t.k;
CREATE QUERY whole AS SELECT * FROM three;
CREATE QUERY parts AS SELECT t.r, three.s.v, u FROM three;
CREATE QUERY by_names AS SELECT k, r FROM s NATURAL LEFT JOIN t;
CREATE QUERY unbound AS SELECT a, b MATCHING EVERY (a := s(v = 2) OR b := u);
-- In written order, the tables alone would make a million rows.
CREATE QUERY star AS SELECT s.k FROM
  t t0, t t1, t t2, t t3, t t4, t t5, t t6, t t7, t t8, t t9, t t10, t t11, t t12, t t13, t t14, t t15, t t16, t t17, t t18, t t19, s
  WHERE t0.k = s.k AND t1.k = s.k AND t2.k = s.k AND t3.k = s.k AND t4.k = s.k
    AND t5.k = s.k AND t6.k = s.k AND t7.k = s.k AND t8.k = s.k AND t9.k = s.k
    AND t10.k = s.k AND t11.k = s.k AND t12.k = s.k AND t13.k = s.k AND t14.k = s.k
    AND t15.k = s.k AND t16.k = s.k AND t17.k = s.k AND t18.k = s.k AND t19.k = s.k;
INSERT INTO t VALUES ('a', 1), ('c', 3);
AT 1000 INSERT INTO s VALUES ('a', 1), ('b', 2);
AT 2000 INSERT INTO u VALUES ('a', 10);
AT 3000 INSERT INTO s VALUES ('c', NULL);
ADVANCE TIME TO 6000;
