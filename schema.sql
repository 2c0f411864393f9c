-- freedoor's schema. `freedoor run` creates what is missing if it may, and
-- `freedoor schema` prints this file for a DBA. Each part names the server that
-- needs it. Running all of it on every server, or running it again, is harmless.
-- MySQL 5.5 and 5.6 can only be sources, and take only the parts for a source.

CREATE DATABASE IF NOT EXISTS retl DEFAULT CHARACTER SET utf8mb4;

-- On each source --------------------------------------------------------------

-- The free door, with Otter's columns. A table that Otter made is used as it is.
-- Its rows come and go in bulk, so merging half-empty pages would be wasted work.
-- MySQL 5.5 gives only one column of a table the present time as its default.
CREATE TABLE IF NOT EXISTS retl.retl_buffer (
  ID           BIGINT       NOT NULL AUTO_INCREMENT,
  TABLE_ID     INT          NOT NULL,
  FULL_NAME    VARCHAR(512),
  TYPE         CHAR(1)      NOT NULL,
  PK_DATA      VARCHAR(256) NOT NULL,
  GMT_CREATE   TIMESTAMP    NULL /*!50605 NOT NULL DEFAULT CURRENT_TIMESTAMP */,
  GMT_MODIFIED TIMESTAMP    NOT NULL DEFAULT CURRENT_TIMESTAMP,
  PRIMARY KEY (ID)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT='MERGE_THRESHOLD=1';

-- The marks that are written before and after each look-up. Slot -2 has how far the target has come.
CREATE TABLE IF NOT EXISTS retl.retl_watermark (
  stream VARCHAR(64) NOT NULL,
  slot   INT         NOT NULL,
  token  VARCHAR(64) NOT NULL,
  PRIMARY KEY (stream, slot)
) ENGINE=InnoDB DEFAULT CHARSET=ascii COLLATE=ascii_bin;

-- On a source that is to have receipts ----------------------------------------

-- What became of the rows of retl_buffer whose IDs are from FIRST_ID to LAST_ID. Rows may be deleted at any time.
CREATE TABLE IF NOT EXISTS retl.retl_receipt (
  PIPELINE   VARCHAR(64)  NOT NULL,
  FIRST_ID   BIGINT       NOT NULL,
  LAST_ID    BIGINT       NOT NULL,
  STATE      VARCHAR(16)  NOT NULL, -- running, done, rejected or failed
  REASON     VARCHAR(32),
  MESSAGE    VARCHAR(1000),
  JOB_ID     BIGINT,
  UPDATED_AT TIMESTAMP/*!50604 (6)*/ NOT NULL DEFAULT CURRENT_TIMESTAMP/*!50604 (6)*/,
  TARGET     VARCHAR(128) NOT NULL DEFAULT '', -- the address of the pipeline's target
  PRIMARY KEY (PIPELINE, TARGET, FIRST_ID),
  KEY by_id (LAST_ID),
  KEY by_time (UPDATED_AT)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

-- On each target --------------------------------------------------------------

-- How far each stream has come. It is written in the transaction of its changes.
CREATE TABLE IF NOT EXISTS retl.retl_position (
  pipeline      VARCHAR(64)     NOT NULL,
  source        VARCHAR(64)     NOT NULL,
  binlog_file   VARCHAR(512)    NOT NULL,
  binlog_offset BIGINT UNSIGNED NOT NULL,
  gtid          MEDIUMTEXT      NOT NULL,
  by_gtid       BOOLEAN         NOT NULL,
  server        VARCHAR(64)     NOT NULL,
  version       BIGINT          NOT NULL,
  serial        BIGINT          NOT NULL,
  saved_at      DATETIME(6)     NOT NULL,
  PRIMARY KEY (pipeline, source)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;

-- What recognises the binlog before the position that has the same serial.
CREATE TABLE IF NOT EXISTS retl.retl_anchor (
  pipeline VARCHAR(64) NOT NULL,
  source   VARCHAR(64) NOT NULL,
  serial   BIGINT      NOT NULL,
  anchor   TEXT        NOT NULL,
  PRIMARY KEY (pipeline, source)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;

-- The source server and the target that each stream last had.
CREATE TABLE IF NOT EXISTS retl.retl_stream (
  pipeline    VARCHAR(64) NOT NULL,
  source      VARCHAR(64) NOT NULL,
  server      VARCHAR(64) NOT NULL,
  destination VARCHAR(64) NOT NULL,
  PRIMARY KEY (pipeline, source)
) ENGINE=InnoDB DEFAULT CHARSET=ascii;

-- The tables that each stream copies or has copied, with a digest of their settings.
CREATE TABLE IF NOT EXISTS retl.retl_roster (
  id           BIGINT       NOT NULL AUTO_INCREMENT,
  pipeline     VARCHAR(64)  CHARACTER SET ascii NOT NULL,
  source       VARCHAR(64)  CHARACTER SET ascii NOT NULL,
  table_schema VARCHAR(64)  NOT NULL,
  table_name   VARCHAR(64)  NOT NULL,
  target       TEXT         NOT NULL,
  settings     VARCHAR(16)  CHARACTER SET ascii NOT NULL,
  copied       BOOLEAN      NOT NULL DEFAULT TRUE,
  PRIMARY KEY (id),
  UNIQUE KEY once (pipeline, source, table_schema, table_name, settings)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Every table that the rows of each target table have passed through. The pipelines
-- that follow this server read it, to find loops.
CREATE TABLE IF NOT EXISTS retl.retl_feed (
  pipeline     VARCHAR(64) CHARACTER SET ascii NOT NULL,
  source       VARCHAR(64) CHARACTER SET ascii NOT NULL,
  table_schema VARCHAR(64) NOT NULL,
  table_name   VARCHAR(64) NOT NULL,
  channel      INT         NOT NULL,
  origins      MEDIUMTEXT  NOT NULL,
  written_at   DATETIME(6) NOT NULL,
  PRIMARY KEY (pipeline, source, table_schema, table_name)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The target's tables as a stream left them at a pause or a stop, to notice a dump that is loaded meanwhile.
CREATE TABLE IF NOT EXISTS retl.retl_rest (
  pipeline VARCHAR(64) NOT NULL,
  source   VARCHAR(64) NOT NULL,
  server   VARCHAR(64) NOT NULL,
  `tables` LONGTEXT    NOT NULL,
  PRIMARY KEY (pipeline, source)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;

-- Raised whenever a process takes a stream. Every write checks it.
CREATE TABLE IF NOT EXISTS retl.retl_fence (
  pipeline VARCHAR(64) NOT NULL,
  source   VARCHAR(64) NOT NULL,
  epoch    BIGINT      NOT NULL,
  PRIMARY KEY (pipeline, source)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;

-- What is left to run of a schema change, so that a crash runs none of it twice.
CREATE TABLE IF NOT EXISTS retl.retl_alteration (
  pipeline VARCHAR(64) NOT NULL,
  source   VARCHAR(64) NOT NULL,
  journal  LONGTEXT    NOT NULL,
  PRIMARY KEY (pipeline, source)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;

-- The shards of each merged table, with their definitions at their streams' positions.
CREATE TABLE IF NOT EXISTS retl.retl_shard (
  pipeline   VARCHAR(64)  CHARACTER SET ascii NOT NULL,
  source     VARCHAR(64)  CHARACTER SET ascii NOT NULL,
  shard      VARCHAR(194) NOT NULL,
  target     VARCHAR(129) NOT NULL,
  definition MEDIUMTEXT   NOT NULL,
  PRIMARY KEY (pipeline, source, shard),
  KEY by_target (target)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The tables that freedoor created and that await their first backfill. During
-- it, definitions holds the indexes that are to be built afterwards.
CREATE TABLE IF NOT EXISTS retl.retl_index (
  table_schema VARCHAR(64) NOT NULL,
  table_name   VARCHAR(64) NOT NULL,
  pipeline     VARCHAR(64) CHARACTER SET ascii NOT NULL,
  source       VARCHAR(64) CHARACTER SET ascii NOT NULL,
  definitions  MEDIUMTEXT  NOT NULL,
  PRIMARY KEY (table_schema, table_name)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Rows that were dropped or truncated, and are kept for a while. Those of each entry are in the table retl.<kept_in>.
CREATE TABLE IF NOT EXISTS retl.retl_trash (
  id           BIGINT      NOT NULL AUTO_INCREMENT,
  token        CHAR(32)    CHARACTER SET ascii,
  state        VARCHAR(16) NOT NULL,
  pipeline     VARCHAR(64) CHARACTER SET ascii NOT NULL,
  table_schema VARCHAR(64) NOT NULL,
  table_name   VARCHAR(64) NOT NULL,
  part         MEDIUMTEXT  NOT NULL,
  cause        TEXT        NOT NULL,
  kept_in      VARCHAR(64) NOT NULL,
  layout       CHAR(32)    CHARACTER SET ascii NOT NULL,
  moved        BOOLEAN     NOT NULL,
  row_count    BIGINT      NOT NULL,
  foreign_keys MEDIUMTEXT  NOT NULL,
  time_zone    SMALLINT    NOT NULL, -- the source's, in minutes east of UTC
  removed_at   DATETIME    NOT NULL,
  expires_at   DATETIME    NOT NULL,
  PRIMARY KEY (id),
  UNIQUE KEY once (token),
  UNIQUE KEY by_store (kept_in)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- On each side of a two-way pair ----------------------------------------------

-- Otter's mark of a transaction that is not to be sent back. A table that Otter made is used as it is.
CREATE TABLE IF NOT EXISTS retl.retl_mark (
  ID           BIGINT NOT NULL AUTO_INCREMENT,
  CHANNEL_ID   INT,
  CHANNEL_INFO VARCHAR(128),
  PRIMARY KEY (ID)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

-- What one pipeline tells the other through the binlog. A row is deleted as soon as it is inserted.
CREATE TABLE IF NOT EXISTS retl.retl_note (
  id      BIGINT     NOT NULL,
  channel INT        NOT NULL,
  note    MEDIUMTEXT NOT NULL,
  PRIMARY KEY (id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

-- The keys whose rows may differ between the two sides, until home has confirmed that they do not.
CREATE TABLE IF NOT EXISTS retl.retl_doubt (
  id     BINARY(16)  NOT NULL,
  token  VARCHAR(32) NOT NULL,
  rounds INT         NOT NULL,
  PRIMARY KEY (id)
) ENGINE=InnoDB DEFAULT CHARSET=ascii COLLATE=ascii_bin;

-- Each conflict that was found here, with both rows as JSON, or NULL for none. Rows may be deleted at any time.
CREATE TABLE IF NOT EXISTS retl.retl_conflict (
  id        BIGINT       NOT NULL AUTO_INCREMENT,
  found_at  DATETIME(6)  NOT NULL,
  pipeline  VARCHAR(64)  NOT NULL,
  full_name VARCHAR(129) NOT NULL,
  row_key   TEXT         NOT NULL,
  kept      LONGTEXT,
  lost      LONGTEXT,
  PRIMARY KEY (id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

-- On the state database -------------------------------------------------------

-- One row for each format that the state has had. The highest is the present one.
CREATE TABLE IF NOT EXISTS retl.retl_format (
  version INT NOT NULL,
  PRIMARY KEY (version)
) ENGINE=InnoDB;

-- The highest serial that each stream has seen in retl_position. A target with
-- a lower one was restored from a backup.
CREATE TABLE IF NOT EXISTS retl.retl_serial (
  pipeline VARCHAR(64) NOT NULL,
  source   VARCHAR(64) NOT NULL,
  serial   BIGINT      NOT NULL,
  PRIMARY KEY (pipeline, source)
) ENGINE=InnoDB DEFAULT CHARSET=ascii;

-- The pipelines that a user has paused.
CREATE TABLE IF NOT EXISTS retl.retl_pause (
  pipeline  VARCHAR(64) NOT NULL,
  paused_at DATETIME(6) NOT NULL,
  PRIMARY KEY (pipeline)
) ENGINE=InnoDB DEFAULT CHARSET=ascii;

-- Which side of each pipeline's cutover is live, and how far a switch has come.
CREATE TABLE IF NOT EXISTS retl.retl_cutover (
  pipeline VARCHAR(64) CHARACTER SET ascii NOT NULL,
  journal  LONGTEXT    NOT NULL,
  PRIMARY KEY (pipeline)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Keys and key ranges that wait to be looked up.
CREATE TABLE IF NOT EXISTS retl.retl_chunk (
  id           BIGINT      NOT NULL AUTO_INCREMENT,
  pipeline     VARCHAR(64) CHARACTER SET ascii NOT NULL,
  source       VARCHAR(64) CHARACTER SET ascii NOT NULL,
  queue_rank   TINYINT     NOT NULL,
  ticket       BIGINT      NOT NULL,
  job_id       BIGINT      NOT NULL,
  table_schema VARCHAR(64) NOT NULL,
  table_name   VARCHAR(64) NOT NULL,
  key_count    INT         NOT NULL,
  spec         MEDIUMTEXT  NOT NULL,
  entries      MEDIUMBLOB  NOT NULL,
  PRIMARY KEY (id),
  KEY queue (pipeline, source, queue_rank, id),
  KEY job (job_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Requests that were not carried out. Rows go after reject_retention.
CREATE TABLE IF NOT EXISTS retl.retl_reject (
  id          BIGINT       NOT NULL AUTO_INCREMENT,
  fingerprint BINARY(16)   NOT NULL,
  pipeline    VARCHAR(64)  CHARACTER SET ascii NOT NULL,
  source      VARCHAR(64)  CHARACTER SET ascii NOT NULL,
  job_id      BIGINT       NOT NULL,
  buffer_id   BIGINT       NOT NULL,
  full_name   TEXT         NOT NULL,
  type        TEXT         NOT NULL,
  pk_data     TEXT         NOT NULL,
  stored_key  BLOB         NOT NULL,
  key_shape   MEDIUMTEXT   NOT NULL,
  reason      VARCHAR(32)  NOT NULL,
  message     TEXT         NOT NULL,
  created_at  DATETIME(6)  NOT NULL,
  PRIMARY KEY (id),
  UNIQUE KEY once (fingerprint),
  KEY job (job_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- What is needed to work a reject off: the row that it is about, its buffer row's TABLE_ID, and its failed retries.
CREATE TABLE IF NOT EXISTS retl.retl_reject_note (
  fingerprint BINARY(16) NOT NULL,
  buffer_row  BIGINT     NOT NULL,
  table_id    BIGINT     NOT NULL,
  row_hash    BIGINT     NOT NULL,
  seen        BIGINT     NOT NULL,
  retry_id    BIGINT     NOT NULL,
  retries     INT        NOT NULL,
  PRIMARY KEY (fingerprint),
  KEY by_buffer_row (buffer_row),
  KEY by_row (row_hash),
  KEY by_retry (retry_id)
) ENGINE=InnoDB;

-- Receipts on their way to a source's retl_receipt.
CREATE TABLE IF NOT EXISTS retl.retl_outbox (
  id        BIGINT      NOT NULL AUTO_INCREMENT,
  pipeline  VARCHAR(64) CHARACTER SET ascii NOT NULL,
  source    VARCHAR(64) CHARACTER SET ascii NOT NULL,
  run_count INT         NOT NULL,
  content   MEDIUMTEXT  NOT NULL,
  PRIMARY KEY (id),
  KEY queue (pipeline, source, id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The PIPELINE and TARGET under which a source has a stream's receipts. A rename leaves name as it is, so that
-- those receipts are found, and get the new name too.
CREATE TABLE IF NOT EXISTS retl.retl_receipt_owner (
  pipeline VARCHAR(64)  CHARACTER SET ascii NOT NULL,
  source   VARCHAR(64)  CHARACTER SET ascii NOT NULL,
  name     VARCHAR(64)  NOT NULL,
  target   VARCHAR(128) NOT NULL,
  PRIMARY KEY (pipeline, source)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The IDs of retl_buffer that have named more than one request, after an UPDATE or a TRUNCATE.
CREATE TABLE IF NOT EXISTS retl.retl_reuse (
  pipeline   VARCHAR(64) NOT NULL,
  source     VARCHAR(64) NOT NULL,
  first_id   BIGINT      NOT NULL,
  last_id    BIGINT      NOT NULL,
  generation BIGINT      NOT NULL,
  created_at DATETIME(6) NOT NULL,
  PRIMARY KEY (pipeline, source, first_id, last_id),
  KEY by_generation (pipeline, source, generation)
) ENGINE=InnoDB DEFAULT CHARSET=ascii;

-- The rows of retl_buffer that order jobs. reported is the state of the job that the last receipt told of.
CREATE TABLE IF NOT EXISTS retl.retl_order (
  id         BIGINT      NOT NULL AUTO_INCREMENT,
  pipeline   VARCHAR(64) CHARACTER SET ascii NOT NULL,
  source     VARCHAR(64) CHARACTER SET ascii NOT NULL,
  identity   BINARY(16)  NOT NULL,
  buffer_id  BIGINT      NOT NULL,
  generation BIGINT      NOT NULL,
  content    MEDIUMTEXT  NOT NULL,
  job_id     BIGINT      NOT NULL DEFAULT 0,
  taken      BOOLEAN     NOT NULL DEFAULT FALSE,
  reported   VARCHAR(64) NOT NULL,
  created_at DATETIME(6) NOT NULL,
  PRIMARY KEY (id),
  UNIQUE KEY once (pipeline, source, identity)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Each table's definitions through time, by which its old events are decoded.
-- A row with an empty table_name holds a schema's default collation.
CREATE TABLE IF NOT EXISTS retl.retl_table_history (
  pipeline     VARCHAR(64) CHARACTER SET ascii NOT NULL,
  source       VARCHAR(64) CHARACTER SET ascii NOT NULL,
  table_schema VARCHAR(64) NOT NULL,
  table_name   VARCHAR(64) NOT NULL,
  version      BIGINT      NOT NULL,
  position     MEDIUMTEXT  NOT NULL,
  definition   MEDIUMTEXT  NOT NULL,
  PRIMARY KEY (pipeline, source, table_schema, table_name, version)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The definitions of the tables that a stream does not follow, for when a RENAME or a LIKE brings one in.
-- Each holds from its version until the one that replaced it, and is deleted once the saved position is past that.
CREATE TABLE IF NOT EXISTS retl.retl_outside_table (
  pipeline     VARCHAR(64) CHARACTER SET ascii NOT NULL,
  source       VARCHAR(64) CHARACTER SET ascii NOT NULL,
  table_schema VARCHAR(64) NOT NULL,
  table_name   VARCHAR(64) NOT NULL,
  version      BIGINT      NOT NULL,
  replaced     BIGINT,
  has_parents  BOOLEAN     NOT NULL,
  definition   MEDIUMTEXT  NOT NULL,
  PRIMARY KEY (pipeline, source, table_schema, table_name, version),
  KEY by_version (pipeline, source, version),
  KEY by_replaced (pipeline, source, replaced, has_parents)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The tables that were renamed out of their pipeline. Their copies stay until another table takes the name.
CREATE TABLE IF NOT EXISTS retl.retl_renamed (
  pipeline     VARCHAR(64) CHARACTER SET ascii NOT NULL,
  source       VARCHAR(64) CHARACTER SET ascii NOT NULL,
  table_schema VARCHAR(64) NOT NULL,
  table_name   VARCHAR(64) NOT NULL,
  PRIMARY KEY (pipeline, source, table_schema, table_name)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The rows of XA transactions, from PREPARE until the saved position has passed
-- their COMMIT or ROLLBACK.
CREATE TABLE IF NOT EXISTS retl.retl_prepared (
  pipeline VARCHAR(64)  NOT NULL,
  source   VARCHAR(64)  NOT NULL,
  version  BIGINT       NOT NULL,
  part     INT          NOT NULL,
  xid      VARCHAR(300) NOT NULL,
  resolved BIGINT,
  changes  LONGBLOB     NOT NULL,
  PRIMARY KEY (pipeline, source, version, part),
  KEY by_xid (xid)
) ENGINE=InnoDB DEFAULT CHARSET=ascii;

-- Backfills and verifications.
CREATE TABLE IF NOT EXISTS retl.retl_job (
  id              BIGINT      NOT NULL AUTO_INCREMENT,
  pipeline        VARCHAR(64) CHARACTER SET ascii NOT NULL,
  kind            VARCHAR(16) NOT NULL,
  state           VARCHAR(16) NOT NULL,
  request         MEDIUMTEXT  NOT NULL,
  tag             INT         NOT NULL,
  idempotency_key VARBINARY(300),
  fingerprint     BINARY(16)  NOT NULL,
  waiting         TEXT        NOT NULL,
  error           TEXT        NOT NULL,
  spans           MEDIUMTEXT  NOT NULL,
  rows_per_second DOUBLE      NOT NULL DEFAULT 0,
  created_at      DATETIME(6) NOT NULL,
  started_at      DATETIME(6),
  finished_at     DATETIME(6),
  PRIMARY KEY (id),
  UNIQUE KEY once (idempotency_key),
  KEY by_tag (tag),
  KEY by_state (state)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- How far each job has come in each of its tables.
CREATE TABLE IF NOT EXISTS retl.retl_job_table (
  job_id       BIGINT       NOT NULL,
  source       VARCHAR(64)  CHARACTER SET ascii NOT NULL,
  table_schema VARCHAR(64)  NOT NULL,
  table_name   VARCHAR(64)  NOT NULL,
  target       VARCHAR(129) NOT NULL,
  state        VARCHAR(16)  NOT NULL,
  method       VARCHAR(16)  NOT NULL,
  note         TEXT         NOT NULL,
  walk         TEXT         NOT NULL,
  walked       BOOLEAN      NOT NULL DEFAULT FALSE,
  rows_total   BIGINT       NOT NULL,
  rows_done    BIGINT       NOT NULL DEFAULT 0,
  findings     TEXT         NOT NULL,
  finished_at  DATETIME(6),
  PRIMARY KEY (job_id, source, table_schema, table_name),
  KEY by_state (job_id, source, state)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The names of the indexes that a target's retl_index has as dropped, so that any process can show them with a job.
CREATE TABLE IF NOT EXISTS retl.retl_deferred_index (
  pipeline VARCHAR(64)  CHARACTER SET ascii NOT NULL,
  source   VARCHAR(64)  CHARACTER SET ascii NOT NULL,
  target   VARCHAR(129) NOT NULL,
  indexes  TEXT         NOT NULL,
  PRIMARY KEY (pipeline, source, target)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The keys to which a verification is limited, packed like a chunk. job_id is 0 while their file is being received.
CREATE TABLE IF NOT EXISTS retl.retl_job_keys (
  id         BIGINT       NOT NULL AUTO_INCREMENT,
  job_id     BIGINT       NOT NULL DEFAULT 0,
  upload     VARCHAR(32)  CHARACTER SET ascii NOT NULL,
  batch      INT          NOT NULL,
  shard      VARCHAR(194) NOT NULL,
  shape      MEDIUMTEXT   NOT NULL,
  key_count  INT          NOT NULL,
  entries    MEDIUMBLOB   NOT NULL,
  created_at DATETIME(6)  NOT NULL DEFAULT CURRENT_TIMESTAMP(6),
  PRIMARY KEY (id),
  UNIQUE KEY once (upload, batch, shard),
  KEY job (job_id, id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Every key that a verification found and has not repaired, packed like a chunk.
CREATE TABLE IF NOT EXISTS retl.retl_mend (
  id           BIGINT      NOT NULL AUTO_INCREMENT,
  job_id       BIGINT      NOT NULL,
  deletes      BOOLEAN     NOT NULL,
  source       VARCHAR(64) CHARACTER SET ascii NOT NULL,
  table_schema VARCHAR(64) NOT NULL,
  table_name   VARCHAR(64) NOT NULL,
  spec         MEDIUMTEXT  NOT NULL,
  entries      MEDIUMBLOB  NOT NULL,
  PRIMARY KEY (id),
  KEY job (job_id, deletes, id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The first differences of each verification, with both values.
CREATE TABLE IF NOT EXISTS retl.retl_difference (
  id          BIGINT     NOT NULL AUTO_INCREMENT,
  job_id      BIGINT     NOT NULL,
  fingerprint BINARY(16) NOT NULL,
  detail      MEDIUMTEXT NOT NULL,
  repaired    BOOLEAN    NOT NULL DEFAULT FALSE,
  PRIMARY KEY (id),
  KEY job (job_id, id),
  KEY by_key (job_id, fingerprint)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The tables that each stream copies. A row with an empty table_name shows that the stream has an account.
CREATE TABLE IF NOT EXISTS retl.retl_copied_table (
  pipeline     VARCHAR(64)  CHARACTER SET ascii NOT NULL,
  source       VARCHAR(64)  CHARACTER SET ascii NOT NULL,
  table_schema VARCHAR(64)  NOT NULL,
  table_name   VARCHAR(64)  NOT NULL,
  full_name    VARCHAR(129) NOT NULL,
  target       VARCHAR(129) NOT NULL,
  copies       TEXT         NOT NULL,
  kind         VARCHAR(16)  NOT NULL,
  keyed        BOOLEAN      NOT NULL,
  shares_keys  BOOLEAN      NOT NULL,
  PRIMARY KEY (pipeline, source, table_schema, table_name),
  KEY by_name (full_name),
  KEY by_target (target)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The account: why each table is known to be incomplete, until a job clears it.
-- Delete a row to accept its table as it is.
CREATE TABLE IF NOT EXISTS retl.retl_incomplete (
  pipeline     VARCHAR(64) CHARACTER SET ascii NOT NULL,
  source       VARCHAR(64) CHARACTER SET ascii NOT NULL,
  table_schema VARCHAR(64) NOT NULL,
  table_name   VARCHAR(64) NOT NULL,
  cause        VARCHAR(32) NOT NULL,
  stale        BOOLEAN     NOT NULL,
  extra        BOOLEAN     NOT NULL,
  detail       TEXT        NOT NULL,
  job_id       BIGINT      NOT NULL,
  after_job    BIGINT      NOT NULL,
  row_count    BIGINT      NOT NULL,
  after_reject BIGINT      NOT NULL,
  since        DATETIME(6) NOT NULL,
  PRIMARY KEY (pipeline, source, table_schema, table_name, cause)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The tables in which a spot check has found a difference, until a verification shows them equal.
-- Delete a row to accept its table as it is.
CREATE TABLE IF NOT EXISTS retl.retl_drift (
  pipeline     VARCHAR(64) CHARACTER SET ascii NOT NULL,
  source       VARCHAR(64) CHARACTER SET ascii NOT NULL,
  table_schema VARCHAR(64) NOT NULL,
  table_name   VARCHAR(64) NOT NULL,
  extra        BOOLEAN     NOT NULL,
  after_job    BIGINT      NOT NULL,
  evidence     MEDIUMTEXT  NOT NULL,
  since        DATETIME(6) NOT NULL,
  seen         DATETIME(6) NOT NULL,
  PRIMARY KEY (pipeline, source, table_schema, table_name)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The time up to which each stream's target has the source, so that a restart does not forget the lag.
-- An idle stream has no row.
CREATE TABLE IF NOT EXISTS retl.retl_lag (
  pipeline VARCHAR(64) NOT NULL,
  source   VARCHAR(64) NOT NULL,
  as_of    DATETIME(6) NOT NULL,
  PRIMARY KEY (pipeline, source)
) ENGINE=InnoDB DEFAULT CHARSET=ascii;

-- When each schedule is next due, in UTC like every time in these tables.
CREATE TABLE IF NOT EXISTS retl.retl_schedule (
  name VARCHAR(64) CHARACTER SET ascii NOT NULL,
  cron TEXT        NOT NULL,
  due  DATETIME(6) NOT NULL,
  PRIMARY KEY (name)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Each firing of a schedule.
CREATE TABLE IF NOT EXISTS retl.retl_schedule_run (
  id       BIGINT      NOT NULL AUTO_INCREMENT,
  name     VARCHAR(64) NOT NULL,
  fired_at DATETIME(6) NOT NULL,
  cause    VARCHAR(16) NOT NULL,
  job_id   BIGINT      NOT NULL,
  skipped  BOOLEAN     NOT NULL,
  PRIMARY KEY (id),
  KEY by_name (name, id),
  KEY job (job_id)
) ENGINE=InnoDB DEFAULT CHARSET=ascii;

-- Which process last took each pipeline. Whether it still holds it, a named lock says.
CREATE TABLE IF NOT EXISTS retl.retl_lease (
  pipeline VARCHAR(64)  NOT NULL,
  holder   VARCHAR(128) NOT NULL,
  taken_at DATETIME(6)  NOT NULL,
  PRIMARY KEY (pipeline)
) ENGINE=InnoDB DEFAULT CHARSET=ascii;

-- The pipelines that each process could run. A process writes its own row, and
-- the others delete that once it is gone.
CREATE TABLE IF NOT EXISTS retl.retl_process (
  name       VARCHAR(128) NOT NULL,
  written_at DATETIME(6)  NOT NULL,
  read_at    DATETIME(6)  NOT NULL,
  pipelines  MEDIUMTEXT   NOT NULL,
  PRIMARY KEY (name, written_at)
) ENGINE=InnoDB DEFAULT CHARSET=ascii;

-- API calls on their way to the process that holds their pipeline, and answers on their way back.
CREATE TABLE IF NOT EXISTS retl.retl_message (
  addressee VARCHAR(128) NOT NULL,
  id        VARCHAR(32)  NOT NULL,
  part      INT          NOT NULL,
  sent_at   DATETIME(6)  NOT NULL,
  content   MEDIUMBLOB   NOT NULL,
  PRIMARY KEY (addressee, id, part)
) ENGINE=InnoDB DEFAULT CHARSET=ascii;

-- Who asked for which change through the API, or ordered a job through retl_buffer.
-- Rows go after audit_retention.
CREATE TABLE IF NOT EXISTS retl.retl_audit (
  id         BIGINT       NOT NULL AUTO_INCREMENT,
  created_at DATETIME(6)  NOT NULL,
  token      VARCHAR(16)  NOT NULL,
  address    VARCHAR(255) NOT NULL,
  caller     VARCHAR(255) NOT NULL,
  action     VARCHAR(64)  NOT NULL,
  path       TEXT         NOT NULL,
  body       TEXT         NOT NULL,
  status     INT          NOT NULL,
  outcome    TEXT         NOT NULL,
  PRIMARY KEY (id),
  KEY by_time (created_at)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- Each alert for each hook, from when it begins until the hook has heard of its end.
CREATE TABLE IF NOT EXISTS retl.retl_alert (
  id        BIGINT       NOT NULL AUTO_INCREMENT,
  hook      VARCHAR(64)  CHARACTER SET ascii NOT NULL,
  pipeline  VARCHAR(64)  CHARACTER SET ascii NOT NULL,
  source    VARCHAR(64)  CHARACTER SET ascii NOT NULL,
  kind      VARCHAR(16)  CHARACTER SET ascii NOT NULL,
  subject   VARCHAR(300) NOT NULL,
  firing    BOOLEAN, -- NULL once it has ended, which frees the key for the next
  message   TEXT         NOT NULL,
  outcome   TEXT         NOT NULL,
  announced BOOLEAN      NOT NULL DEFAULT FALSE,
  began_at  DATETIME(6)  NOT NULL,
  ended_at  DATETIME(6),
  due_at    DATETIME(6)  NOT NULL,
  PRIMARY KEY (id),
  UNIQUE KEY once (pipeline, source, kind, subject, hook, firing)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The tables of a MySQL target that each stream has seen, by which it notices one that was dropped or emptied.
CREATE TABLE IF NOT EXISTS retl.retl_target_table (
  pipeline     VARCHAR(64) CHARACTER SET ascii NOT NULL,
  source       VARCHAR(64) CHARACTER SET ascii NOT NULL,
  table_schema VARCHAR(64) NOT NULL,
  table_name   VARCHAR(64) NOT NULL,
  had_rows     BOOLEAN     NOT NULL,
  PRIMARY KEY (pipeline, source, table_schema, table_name)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The tables that are set aside because the target refuses them, with what each must make up for once it is cured.
CREATE TABLE IF NOT EXISTS retl.retl_isolated (
  pipeline     VARCHAR(64) CHARACTER SET ascii NOT NULL,
  source       VARCHAR(64) CHARACTER SET ascii NOT NULL,
  table_schema VARCHAR(64) NOT NULL,
  table_name   VARCHAR(64) NOT NULL,
  refusal      MEDIUMTEXT  NOT NULL,
  backlog      LONGTEXT    NOT NULL,
  since        DATETIME(6) NOT NULL,
  PRIMARY KEY (pipeline, source, table_schema, table_name)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

-- The streams that last ran with follow: false. Such a stream must be given a position before it follows.
CREATE TABLE IF NOT EXISTS retl.retl_unfollowed (
  pipeline VARCHAR(64) NOT NULL,
  source   VARCHAR(64) NOT NULL,
  PRIMARY KEY (pipeline, source)
) ENGINE=InnoDB DEFAULT CHARSET=ascii;

-- When each table that an alert watches for silence last changed.
CREATE TABLE IF NOT EXISTS retl.retl_last_change (
  pipeline     VARCHAR(64) CHARACTER SET ascii NOT NULL,
  source       VARCHAR(64) CHARACTER SET ascii NOT NULL,
  table_schema VARCHAR(64) NOT NULL,
  table_name   VARCHAR(64) NOT NULL,
  changed_at   DATETIME(6) NOT NULL,
  PRIMARY KEY (pipeline, source, table_schema, table_name)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
