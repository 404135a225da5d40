-- RETAIN ends a partial match, counting from its first event.
CREATE STREAM asks (id BIGINT);
CREATE STREAM answers (id BIGINT);

CREATE QUERY by_time AS SELECT a.id MATCHING a := asks FOLLOWED BY answers(id = a.id) RETAIN 3 SECONDS;
CREATE QUERY too_few AS SELECT a.id MATCHING a := asks FOLLOWED BY answers(id = a.id) RETAIN 3 EVENTS;
CREATE QUERY enough AS SELECT a.id MATCHING a := asks FOLLOWED BY answers(id = a.id) RETAIN 4 EVENTS;
CREATE QUERY unbounded AS SELECT a.id MATCHING a := asks FOLLOWED BY answers(id = a.id) RETAIN ALL;
CREATE QUERY pairs AS SELECT a.id AS ask, b.id AS answer MATCHING EVERY a := asks AND EVERY b := answers RETAIN 2 SECONDS;
CREATE QUERY restarted AS SELECT a.id AS ask, b.id AS answer MATCHING EVERY (a := asks AND b := answers) RETAIN 2 SECONDS;

AT 1000 INSERT INTO asks VALUES (1);
AT 2000 INSERT INTO asks VALUES (2);
AT 3000 INSERT INTO asks VALUES (3);
AT 4000 INSERT INTO answers VALUES (1), (2), (3);
