use crate::table::CreateTable;

pub const TABLES: &[CreateTable] = &[
    CreateTable {
        migration: "m0011_catalog_items",
        // What is looked up, filtered and touched. `rank_us` is the item's date, by which every
        // list is ordered; it is null once the item is deleted, which takes it out of them all.
        table: "catalog_items",
        columns: "
            id             {chosen_id},
            source         VARCHAR(16)  NOT NULL,
            type           VARCHAR(16)  NOT NULL,
            external_id    VARCHAR(100) NOT NULL,
            rank_us        BIGINT,
            folded_title   VARCHAR(255) NOT NULL,
            last_synced_us BIGINT,
            CONSTRAINT catalog_identity UNIQUE (external_id, source, type)",
        indexes: &[("items_by_rank", "source, type, rank_us, id, folded_title")],
    },
    CreateTable {
        migration: "m0012_catalog_details",
        // An item's bulk, apart from it so that a touch does not copy it to the binary log.
        // `tags` and `corrected` are JSON lists.
        table: "catalog_details",
        columns: "
            id            {chosen_id},
            title         VARCHAR(255) NOT NULL,
            description   TEXT         NOT NULL,
            stopgap       BOOLEAN      NOT NULL,
            thumbnail_url TEXT,
            tags          TEXT         NOT NULL,
            corrected     VARCHAR(255) NOT NULL",
        indexes: &[],
    },
    CreateTable {
        migration: "m0013_catalog_tags",
        // The index of tags, in the order of the lists. Large syncs arrive by date, so its writes
        // stay close together.
        table: "catalog_tags",
        columns: "
            tag     VARCHAR(50) NOT NULL,
            source  VARCHAR(16) NOT NULL,
            type    VARCHAR(16) NOT NULL,
            rank_us BIGINT      NOT NULL,
            id      BIGINT      NOT NULL,
            PRIMARY KEY (tag, source, type, rank_us, id)",
        indexes: &[],
    },
    CreateTable {
        migration: "m0014_sync_runs",
        // `active` is true while a run is queued or running, and then null, so its key admits one.
        table: "sync_runs",
        columns: "
            id           BINARY(16)   NOT NULL PRIMARY KEY,
            status       VARCHAR(16)  NOT NULL,
            active       BOOLEAN      UNIQUE,
            cause        VARCHAR(16)  NOT NULL,
            source       VARCHAR(16),
            requested_by VARCHAR(255),
            scheduled_us BIGINT,
            runner       BINARY(16),
            error        TEXT,
            warnings     TEXT,
            expected     BIGINT       NOT NULL DEFAULT 0,
            fetched      BIGINT       NOT NULL DEFAULT 0,
            created      BIGINT       NOT NULL DEFAULT 0,
            existing     BIGINT       NOT NULL DEFAULT 0,
            skipped      BIGINT       NOT NULL DEFAULT 0,
            filtered     BIGINT       NOT NULL DEFAULT 0,
            failed       BIGINT       NOT NULL DEFAULT 0,
            created_us   BIGINT       NOT NULL,
            heartbeat_us BIGINT       NOT NULL,
            started_us   BIGINT,
            finished_us  BIGINT,
            UNIQUE (scheduled_us, cause)",
        indexes: &[("runs_by_end", "finished_us")],
    },
    CreateTable {
        migration: "m0015_sync_failures",
        table: "sync_failures",
        columns: "
            id          {serial},
            run_id      BINARY(16)   NOT NULL,
            source      VARCHAR(16)  NOT NULL,
            type        VARCHAR(16)  NOT NULL,
            external_id VARCHAR(100),
            reason      VARCHAR(200) NOT NULL",
        indexes: &[("failures_by_run", "run_id, id"), ("failures_by_reason", "run_id, reason, id")],
    },
    CreateTable {
        migration: "m0016_sync_sources",
        table: "sync_sources",
        columns: "
            source          VARCHAR(16) NOT NULL PRIMARY KEY,
            last_success_us BIGINT      NOT NULL",
        indexes: &[],
    },
    CreateTable {
        migration: "m0017_sync_schedules",
        // When each schedule was first seen. No instant before that was missed.
        table: "sync_schedules",
        columns: "
            schedule VARCHAR(255) NOT NULL PRIMARY KEY,
            since_us BIGINT       NOT NULL",
        indexes: &[],
    },
    CreateTable {
        migration: "m0018_catalog_titles",
        // The folded titles that one transaction gave to a run of items, one a line. It only tells
        // a search where to look, so a title that has since changed does no harm.
        table: "catalog_titles",
        columns: "
            id       {serial},
            first_id BIGINT     NOT NULL,
            last_id  BIGINT     NOT NULL,
            titles   MEDIUMBLOB NOT NULL",
        indexes: &[],
    },
];
