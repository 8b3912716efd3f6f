-- The database's own record of what was committed, and by whom. Triggers write it inside
-- Greenroom's transactions, so it is rolled back with them. Each process has its own account.
CREATE DATABASE witness;

CREATE FUNCTION witness.who() RETURNS VARCHAR(32) NO SQL
    RETURN SUBSTRING_INDEX(USER(), '@', 1);
CREATE FUNCTION witness.now_us() RETURNS BIGINT NO SQL
    RETURN UNIX_TIMESTAMP(SYSDATE(6)) * 1000000;

-- The business rows of the program that publishes by SQL.
CREATE TABLE witness.orders (publication INT UNSIGNED PRIMARY KEY);

CREATE TABLE witness.pulse (beats BIGINT) SELECT 0 AS beats;

CREATE TABLE witness.contents (
    seq SERIAL, id BINARY(16), version BIGINT, type TEXT, user_id TEXT, title TEXT
);
CREATE TRIGGER created AFTER INSERT ON contents FOR EACH ROW
    INSERT INTO witness.contents
    VALUES (NULL, NEW.id, NEW.version, CONCAT(NEW.kind, '.created'), NEW.creator_id, NEW.title);
CREATE TRIGGER updated AFTER UPDATE ON contents FOR EACH ROW
    INSERT INTO witness.contents
    VALUES (NULL, NEW.id, NEW.version, CONCAT(NEW.kind, '.updated'), NEW.creator_id, NEW.title);
CREATE TRIGGER deleted AFTER DELETE ON contents FOR EACH ROW
    INSERT INTO witness.contents
    VALUES (NULL, OLD.id, OLD.version + 1, CONCAT(OLD.kind, '.deleted'), OLD.creator_id, NULL);

-- A row for each lease and each settlement. `ended_us` is when the lease before it ran out.
CREATE TABLE witness.leases (
    seq SERIAL, batch BINARY(16), destination TEXT, who TEXT, at_us BIGINT, settled BOOLEAN,
    ended_us BIGINT, events LONGBLOB
);
CREATE TRIGGER leased AFTER UPDATE ON outbox_batches FOR EACH ROW
    IF NOT NEW.lease_token <=> OLD.lease_token THEN
        SET @events = NULL;
        IF OLD.lease_token IS NOT NULL OR NEW.destination = 'receipts' THEN
            SELECT events INTO @events FROM outbox_payloads WHERE id = NEW.id;
        END IF;
        INSERT INTO witness.leases
        VALUES (NULL, NEW.id, NEW.destination, witness.who(), witness.now_us(), FALSE,
                IF(OLD.lease_token IS NULL, NULL, OLD.due_us), @events);
    END IF;
CREATE TRIGGER settled AFTER DELETE ON outbox_batches FOR EACH ROW
    INSERT INTO witness.leases
    VALUES (NULL, OLD.id, OLD.destination, witness.who(), witness.now_us(), TRUE, NULL, NULL);

-- A row for each catalog item written, and one with `run` for each time that a run counts some.
CREATE TABLE witness.syncs (
    seq SERIAL, connection BIGINT, who TEXT, run BINARY(16), status TEXT, items BIGINT
);
CREATE TRIGGER item_inserted AFTER INSERT ON catalog_items FOR EACH ROW
    INSERT INTO witness.syncs (connection, who) VALUES (CONNECTION_ID(), witness.who());
CREATE TRIGGER item_touched AFTER UPDATE ON catalog_items FOR EACH ROW
    INSERT INTO witness.syncs (connection, who) VALUES (CONNECTION_ID(), witness.who());
CREATE TRIGGER counted AFTER UPDATE ON sync_runs FOR EACH ROW
    IF NEW.fetched <> OLD.fetched THEN
        INSERT INTO witness.syncs
        VALUES (NULL, CONNECTION_ID(), witness.who(), NEW.id, OLD.status,
                NEW.created + NEW.existing - OLD.created - OLD.existing);
    END IF;
