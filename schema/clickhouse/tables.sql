-- The tables of a ClickHouse store. They are private: docs/fleet-sql.md has the public relations.
-- Times are nanoseconds since their recording began. No column is Nullable: an unknown text is '',
-- an unknown time is the least Int64, and an end that never came is the greatest. Ids are below 2^63.
--
-- Commits. Rows are never changed. They arrive in batches, and each attempt to send a batch has a new
-- batch_id. A row of `recording` is a commit: it is written last, and lists the batches that make up
-- the recording. So a batch that was cut short, or lands late, or comes from a second pusher, is in no
-- commit that counts. commits.sql chooses the commit, and lists its batches.
--
-- Shards. Each server has these tables. In a cluster each also has a Distributed table NAME_all over
-- them, sharded by the first column. So all rows of a recording are on one shard.
--
-- Retention. `day` is the day on which the recording began, by UTC, in all of its rows.

-- It gets its row when all the other tables exist.
create table if not exists layout (
    version UInt32,
    cluster String -- '' on a single server
) engine = MergeTree order by version;

create table if not exists recording (
    recording_id UInt64, -- from the id in the log's header, or from an import's bytes, path and names
    day Date,
    commit_id UInt64,
    batches Nested (first UInt64, count UInt32), -- runs of consecutive batch ids
    followed UInt8,      -- it was sent while it was written
    pushed_unix_ns Int64, -- at its first commit; orders the recordings
    source String,
    format String,
    host String,
    processor String,
    command String,
    start_unix_ns Int64, -- this and the next four are 0 if unknown
    duration_ns Int64,
    complete_from_ns Int64,
    capacity Int64,
    stored_bytes Int64,
    state String,
    peak_ns Int64,        -- when the live heap was largest
    mapped_peak_ns Int64, -- when most was mapped
    span_depth UInt32,    -- no chain of stretches inside one another is longer
    has_usage UInt8,
    has_titles UInt8,
    tags Nested (key String, value String),
    -- Names are settled within the recording. Between recordings they may still clash.
    kinds Nested (name String, unit String, sampling String, shape String, period Int64,
                  samples Int64, count Float64, value Int64),
    phases Nested (name String, start_ns Int64, end_ns Int64),
    losses Nested (reason String, count Int64, meaning String, from_ns Int64, to_ns Int64),
    accounts Nested (kind String, recorded Int64, expected Int64),
    modules Nested (id UInt64, name String, path String, build_id String, debug_info String,
                    is_main UInt8, problem String),
    library_rules Nested (place String, rule String)
) engine = MergeTree partition by day order by (recording_id, commit_id)
settings index_granularity = 64;

-- All that many events have in common. Each batch has contexts of its own, under new ids. So one test,
-- `context_id in (...)`, finds the events that are committed and pass a filter, by the primary key.
create table if not exists context (
    recording_id UInt64,
    day Date,
    batch_id UInt64,
    context_id UInt64,
    first_ns Int64, -- the times that its events touch, so that a window reads few of them
    last_ns Int64,
    kind String,
    sampling String,
    process_id UInt64, -- this, pid and tid are 0 in an import
    pid Int64,
    tid Int64,
    thread String,
    phase String,
    label_set_id UInt64, -- made from the labels; 0 for none
    labels Nested (key String, value String), -- by key
    carried UInt8, -- allocations from before a wrap: part of inuse and peak, not of alloc
    open UInt8,    -- waits that had not ended
    state String,  -- this and the next two are those of wall time
    reason String,
    idle UInt8
) engine = MergeTree partition by day order by batch_id;

-- As in schema/tables.sql: a block of memory is one row, and a wait has one for each phase.
create table if not exists event (
    recording_id UInt64,
    day Date,
    batch_id UInt64,
    context_id UInt64,
    serial UInt32, -- unique in the batch, and below 2^20; follows the order of storing
    stack_id UInt64,
    time_ns Int64,
    raw_value Int64,
    end_ns Int64, -- when a block was freed; in a split wait's first piece, when it all ended
    process_end_ns Int64, -- in a block that was freed first, it may be the greatest Int64
    value Int64,
    count Float64,
    samples Int64, -- 0 in a wait's later pieces
    stretch_id UInt64 -- the innermost; 0 for none
) engine = MergeTree partition by day order by context_id;

-- Sums of whole recordings, with the kinds that are levels. A key may repeat. Each stack that the
-- recording's events have is here, if need be under the kind ''.
create table if not exists total (
    recording_id UInt64,
    day Date,
    batch_id UInt64,
    kind String,
    idle UInt8,
    stack_id UInt64,
    samples Int64,
    count Float64,
    value Int64,
    squares Float64 -- the sum of each sample's value squared
) engine = MergeTree partition by day order by (batch_id, kind);

-- A stretch is a thread's time from entering a span to leaving it. Those that were logged close
-- together are summed in the row of the first, and the others are `later`, with no times. A span is
-- all rows of its span_id that are not `later`, and mostly there is one. Of several, it lasts from the
-- first start to the last end, and between_ns is what their duration_ns - between_ns leave of that.
create table if not exists stretch (
    recording_id UInt64,
    day Date,
    batch_id UInt64,
    stretch_id UInt64, -- greater than that of the stretch around it, and of its span's earlier ones
    parent_stretch_id UInt64, -- 0 for none
    span_id UInt64, -- stretch_id if `id` is 0; else made from the process, the name and `id`
    later UInt8,
    name String,
    pid Int64,
    id Int64,
    start_ns Int64,
    duration_ns Int64,
    between_ns Int64,
    open UInt8
) engine = MergeTree partition by day order by (batch_id, name);

create table if not exists stall (
    recording_id UInt64,
    day Date,
    batch_id UInt64,
    pid Int64,
    tid Int64,
    thread String,
    start_ns Int64,
    duration_ns Int64,
    open UInt8
) engine = MergeTree partition by day order by batch_id;

create table if not exists process (
    recording_id UInt64,
    day Date,
    batch_id UInt64,
    process_id UInt64, -- within a recording, in the order of the log
    pid Int64,
    parent_pid Int64,
    command String,
    start_ns Int64,
    end_ns Int64
) engine = MergeTree partition by day order by batch_id;

-- Only for processes that changed their titles.
create table if not exists title (
    recording_id UInt64,
    day Date,
    batch_id UInt64,
    process_id UInt64,
    start_ns Int64,
    end_ns Int64,
    title String
) engine = MergeTree partition by day order by batch_id;

create table if not exists usage (
    recording_id UInt64,
    day Date,
    batch_id UInt64,
    process_id UInt64,
    time_ns Int64,
    cpu_ns Int64,
    rss_bytes Int64, -- this and the next two are 0 if unknown
    anonymous_bytes Int64,
    threads Int64
) engine = MergeTree partition by day order by batch_id;

-- What `push --follow` needs to go on from the commit that lists this batch.
create table if not exists checkpoint (
    recording_id UInt64,
    day Date,
    batch_id UInt64,
    state String
) engine = MergeTree partition by day order by batch_id settings index_granularity = 1;

-- Stacks and locations belong to no recording, and are sent before the commit that needs them, unless
-- they are there. If two hosts send one at the same time, it has two rows until the server merges them.
create table if not exists stack (
    stack_id UInt64, -- made from `ending` and `locations`
    ending String,
    locations Array(UInt64), -- leaf first
    inlined Array(UInt8),
    inlined_count UInt32 -- of two rows, the one with more counts
) engine = ReplacingMergeTree(inlined_count) order by stack_id settings index_granularity = 1024;

create table if not exists location (
    location_id UInt64, -- made from `function`, `file`, `line`, `module` and `origin`
    function_id UInt64, -- static namesakes each have their own
    function String,
    name_id UInt64, -- made from `function`
    file String,
    line UInt32,
    module String,    -- its name, or ''
    module_id UInt64, -- the first build that had it, or 0. Where that is gone, go by the name
    origin String,
    home String,      -- this and the next tell namesakes apart: see analyzer/stacks/locations.c
    is_unique UInt8
) engine = ReplacingMergeTree order by location_id settings index_granularity = 1024;
