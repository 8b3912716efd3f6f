use crate::table::CreateTable;

pub const TABLES: &[CreateTable] = &[CreateTable {
    migration: "m0001_contents",
    // Programs, episodes and clips: a tree, in which each kind fills the columns that it has.
    table: "contents",
    columns: "
        id          BINARY(16)   NOT NULL PRIMARY KEY,
        kind        VARCHAR(16)  NOT NULL,
        creator_id  VARCHAR(255) NOT NULL,
        parent_id   BINARY(16),
        program_id  BINARY(16),
        title       VARCHAR(255) NOT NULL,
        description TEXT,
        producer_id VARCHAR(255),
        audio_url   TEXT,
        duration_ms BIGINT,
        start_ms    BIGINT,
        end_ms      BIGINT,
        version     BIGINT       NOT NULL,
        created_us  BIGINT       NOT NULL,
        updated_us  BIGINT       NOT NULL",
    indexes: &[
        ("contents_by_parent", "parent_id, id"),
        ("contents_by_creator", "creator_id, parent_id, id"),
    ],
}];
