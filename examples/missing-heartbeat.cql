-- Raises an alarm 30 seconds after a device's last heartbeat, with no further event needed.
CREATE STREAM Heartbeat (device VARCHAR);

CREATE QUERY silent AS
  SELECT h.device, h.ELEMENT_TIME AS lastSeen
  MATCHING EVERY h := Heartbeat FOLLOWED BY (NOT Heartbeat(device = h.device)) WITHIN 30 SECONDS;

AT 0 INSERT INTO Heartbeat VALUES ('pump'), ('valve');
AT 20000 INSERT INTO Heartbeat VALUES ('pump'), ('valve');
AT 40000 INSERT INTO Heartbeat VALUES ('pump');
ADVANCE TIME TO 60000;
