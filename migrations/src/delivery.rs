use crate::table::CreateTable;

pub const TABLES: &[CreateTable] = &[
    CreateTable {
        migration: "m0002_outbox_events",
        // Published and not yet routed. Other programs insert into the first five columns after
        // `id`. `occurred_at` is in their session's zone, and the default of `occurred_us` fixes
        // it in UTC while that zone is still known.
        table: "outbox_events",
        columns: "
            id          {serial},
            event_id    VARCHAR(255),
            type        VARCHAR(255) NOT NULL,
            user_id     VARCHAR(255) NOT NULL,
            properties  MEDIUMTEXT,
            occurred_at DATETIME(6),
            occurred_us BIGINT       DEFAULT ({occurred_at_us}),
            created_us  BIGINT       NOT NULL DEFAULT ({now_us}),
            admitted    BOOLEAN      NOT NULL DEFAULT FALSE,
            served      TEXT,
            request_id  VARCHAR(128),
            traceparent VARCHAR(55)",
        indexes: &[],
    },
    CreateTable {
        migration: "m0003_outbox_batches",
        // One row per outgoing request. While it is leased, `due_us` is the end of the lease.
        table: "outbox_batches",
        columns: "
            id               BINARY(16)  NOT NULL PRIMARY KEY,
            destination      VARCHAR(64) NOT NULL,
            due_us           BIGINT      NOT NULL,
            lease_token      BINARY(16),
            events           BIGINT      NOT NULL,
            bytes            BIGINT      NOT NULL,
            oldest_us        BIGINT      NOT NULL,
            attempts         BIGINT      NOT NULL,
            tries            BIGINT      NOT NULL,
            strikes          BIGINT      NOT NULL,
            was_split        BOOLEAN     NOT NULL,
            may_have_applied BOOLEAN     NOT NULL,
            failing_since_us BIGINT",
        indexes: &[
            ("batches_by_due", "destination, due_us"),
            ("batches_by_age", "destination, oldest_us"),
        ],
    },
    CreateTable {
        migration: "m0004_outbox_payloads",
        // A batch's events, apart from it so that a lease does not copy them to the binary log.
        // `events` is compressed, and `marks` has a hash of each id in it, to search by.
        table: "outbox_payloads",
        columns: "
            id     BINARY(16) NOT NULL PRIMARY KEY,
            marks  BLOB       NOT NULL,
            events LONGBLOB   NOT NULL",
        indexes: &[],
    },
    CreateTable {
        migration: "m0005_destinations",
        // Subscriptions, and what all processes share about a destination.
        table: "destinations",
        columns: "
            name          VARCHAR(64) NOT NULL PRIMARY KEY,
            kind          VARCHAR(32) NOT NULL,
            guarantee     VARCHAR(16) NOT NULL,
            patterns      TEXT        NOT NULL,
            batch_events  BIGINT      NOT NULL,
            batch_bytes   BIGINT      NOT NULL,
            health        VARCHAR(16) NOT NULL DEFAULT 'healthy',
            last_error    TEXT,
            last_error_us BIGINT,
            pause_reason  TEXT,
            held_until_us BIGINT      NOT NULL DEFAULT 0,
            next_turn_us  BIGINT      NOT NULL DEFAULT 0",
        indexes: &[],
    },
    CreateTable {
        migration: "m0006_dead_letters",
        // `destination` is empty for an event that never reached one. `unclear` is set if some
        // attempt may have arrived.
        table: "dead_letters",
        columns: "
            id          {serial},
            destination VARCHAR(64)  NOT NULL,
            state       VARCHAR(16)  NOT NULL,
            reason      VARCHAR(500) NOT NULL,
            attempts    BIGINT       NOT NULL,
            unclear     BOOLEAN      NOT NULL DEFAULT FALSE,
            event_id    VARCHAR(255) NOT NULL,
            type        VARCHAR(255) NOT NULL,
            user_id     VARCHAR(255) NOT NULL,
            occurred_us BIGINT       NOT NULL,
            properties  MEDIUMTEXT   NOT NULL,
            request_id  VARCHAR(128),
            traceparent VARCHAR(55),
            created_us  BIGINT       NOT NULL",
        indexes: &[
            ("letters_by_destination", "destination, id"),
            ("letters_by_destination_and_state", "destination, state, id"),
            ("letters_by_state", "state, id"),
            ("letters_by_event", "event_id"),
            ("letters_by_user", "user_id"),
        ],
    },
    CreateTable {
        migration: "m0007_deliveries",
        table: "deliveries",
        columns: "
            id           {serial},
            destination  VARCHAR(64)  NOT NULL,
            event_id     VARCHAR(255) NOT NULL,
            type         VARCHAR(255) NOT NULL,
            user_id      VARCHAR(255) NOT NULL,
            attempts     BIGINT       NOT NULL,
            status       BIGINT       NOT NULL,
            delivered_us BIGINT       NOT NULL,
            expires_us   BIGINT       NOT NULL",
        indexes: &[
            ("deliveries_by_destination", "destination, id"),
            ("deliveries_by_event", "event_id"),
            ("deliveries_by_user", "user_id"),
            ("deliveries_by_expiry", "expires_us"),
        ],
    },
    CreateTable {
        migration: "m0008_seen_ids",
        // Ids that publishers chose, each with a digest of its event.
        table: "seen_ids",
        columns: "
            event_id    VARCHAR(255) NOT NULL PRIMARY KEY,
            fingerprint BINARY(16)   NOT NULL,
            expires_us  BIGINT       NOT NULL",
        indexes: &[("seen_ids_by_expiry", "expires_us")],
    },
    CreateTable {
        migration: "m0009_tallies",
        // A ledger: each transaction appends what it changed, so totals are exact, cheap at any
        // backlog, and take no lock that another writer wants.
        table: "tallies",
        columns: "
            id          {serial},
            destination VARCHAR(64) NOT NULL,
            minute      BIGINT      NOT NULL,
            pending     BIGINT      NOT NULL,
            delivered   BIGINT      NOT NULL,
            failed      BIGINT      NOT NULL,
            dead        BIGINT      NOT NULL,
            in_doubt    BIGINT      NOT NULL",
        indexes: &[],
    },
    CreateTable {
        migration: "m0010_processes",
        table: "processes",
        columns: "
            id           BINARY(16)   NOT NULL PRIMARY KEY,
            role         VARCHAR(16)  NOT NULL,
            name         VARCHAR(300) NOT NULL,
            version      VARCHAR(32)  NOT NULL,
            destinations TEXT         NOT NULL,
            started_us   BIGINT       NOT NULL,
            seen_us      BIGINT       NOT NULL",
        indexes: &[],
    },
];
