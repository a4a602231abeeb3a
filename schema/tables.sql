-- The tables of schema version 1. They are private: query the views of views.sql.
-- Times are nanoseconds since their recording began, and NULL in imports.

create table recording (
    recording_id integer primary key,
    source text not null,
    format text not null,
    host text,
    command text,
    start_unix_ns integer,
    duration_ns integer,
    complete_from_ns integer,
    state text not null,
    capacity integer,
    stored_bytes integer,
    peak_ns integer,
    identity integer, -- see `struct recording`. Earlier databases end before it, and lack the table tag
    processor text
);

create table tag (
    recording_id integer,
    key text,
    value text not null,
    primary key (recording_id, key)
) without rowid;

-- The first release's databases lack `sampling` and `shape` here, `sampling` in context, and the
-- table peak_run. There, the built-in kinds are those with a reserved name and its unit.
create table kind (
    kind_id integer primary key,
    name text not null unique,
    unit text not null,
    sampling text not null, -- none, cpu, heap, wait, wall, hold or mapping
    shape text not null     -- flow, duration, level or peak
);

create table recording_kind (
    recording_id integer,
    kind_id integer,
    period integer not null,
    samples integer not null,
    count real not null,
    value integer not null,
    primary key (recording_id, kind_id)
) without rowid;

create table process (
    process_id integer primary key,
    recording_id integer not null,
    pid integer not null,
    parent_pid integer not null,
    command text not null,
    start_ns integer not null,
    end_ns integer
);

-- Only for processes that changed their titles. Earlier databases lack this table.
create table title (
    process_id integer,
    start_ns integer,
    end_ns integer not null,
    title text not null,
    primary key (process_id, start_ns)
) without rowid;

create table phase (
    phase_id integer primary key,
    recording_id integer not null,
    name text not null,
    start_ns integer not null,
    end_ns integer not null
);

-- Earlier databases lack `from_ns` and `to_ns` here, and the tables usage and account.
create table loss (
    recording_id integer,
    reason text,
    count integer not null,
    meaning text,
    from_ns integer, -- all of it happened between these two; NULL if that is unknown
    to_ns integer,
    primary key (recording_id, reason)
) without rowid;

create table usage (
    process_id integer not null,
    time_ns integer not null,
    cpu_ns integer not null,
    rss_bytes integer,
    anonymous_bytes integer,
    threads integer
);

-- The kind 'waits' is private: see WAITS_COVERAGE in analyzer/kinds.h.
create table account (
    recording_id integer not null,
    kind text not null,
    recorded integer not null,
    expected integer not null
);

-- Set 0 is empty and has no rows.
create table label (
    label_set_id integer,
    key text,
    value text not null,
    primary key (label_set_id, key)
) without rowid;

-- What a thread was doing, for wall time. Ids count from 1.
-- Earlier databases lack this table, those of spans and stalls, and the columns that lacking.sql adds.
create table activity (
    activity_id integer primary key,
    state text not null,
    reason text,
    idle integer not null
);

-- All that many events have in common, so that an event's own row stays narrow.
create table context (
    context_id integer primary key,
    recording_id integer not null,
    kind text not null,
    sampling text not null, -- the kind's
    process_id integer,
    pid integer,
    tid integer,
    thread text,
    phase text,
    label_set_id integer not null,
    carried integer not null, -- allocations from before a wrap: part of inuse and peak, not of alloc
    open integer not null,    -- waits that had not ended
    activity_id integer,
    state text,               -- this and the next two are the activity's
    reason text,
    idle integer not null
);

-- The column stretch_id is added when the first event needs it, or else at the end. Rows from before
-- that take no room for it.
create table event (
    event_id integer primary key,
    context_id integer,
    stack_id integer,
    time_ns integer,
    raw_value integer,
    end_ns integer,  -- when an allocation was freed; in a split wait's first piece, when it all ended
    value integer,   -- NULL: raw_value
    count real,      -- NULL: 1
    samples integer  -- NULL: 1
);

-- The times that each run of events touches, so that a window reads few of them.
create table event_span (
    recording_id integer,
    first_event integer,
    last_event integer not null,
    first_ns integer not null,
    last_ns integer not null,
    primary key (recording_id, first_event)
) without rowid;

-- The runs of consecutive events that were live at their recording's peak, of the heap or of mappings.
create table peak_run (
    first_event integer primary key,
    last_event integer not null
);

-- A stretch is a thread's time from entering a span to leaving it. Its id is greater than that of the
-- stretch around it. A span has the id of its first stretch, and its row stands for that stretch too.
-- Events and parents refer to stretches, since they are stored before their span is known.
create table span (
    span_id integer primary key,
    parent_stretch_id integer,
    span_name_id integer not null,
    start_ns integer not null,
    duration_ns integer not null,
    id integer not null,
    open integer not null,
    between_ns integer not null -- the part of its duration that lies in none of its stretches
);

create table later_stretch (
    stretch_id integer primary key,
    parent_stretch_id integer,
    span_id integer not null
);

-- One for each name in each process.
create table span_name (
    span_name_id integer primary key,
    recording_id integer not null,
    pid integer not null,
    name text not null
);

create table loop (
    loop_id integer primary key,
    recording_id integer not null,
    pid integer not null,
    tid integer not null,
    thread text not null
);

create table stall (
    loop_id integer not null,
    start_ns integer not null,
    duration_ns integer not null,
    open integer not null
);

create table module (
    module_id integer primary key,
    name text not null,
    path text not null,
    build_id text not null,
    debug_info text not null,
    is_main integer not null,
    problem text
);

-- The user's `library` and `own` rules, which apply when the database is read. Earlier ones lack this.
create table library_rule (
    rule_id integer primary key,
    place text not null, -- FILE:LINE
    rule text not null
);

create table function (
    function_id integer primary key,
    name text not null
);

-- What tells a function from its namesakes when databases are merged: see analyzer/stacks/locations.c.
-- It has no row where nothing does. Earlier databases lack this table.
create table function_home (
    function_id integer primary key,
    file text not null,
    is_unique integer not null
);

create table location (
    location_id integer primary key,
    function_id integer not null,
    file text not null,
    line integer not null,
    module_id integer,
    origin text not null
);

create table stack (
    stack_id integer primary key,
    depth integer not null,
    ending text not null,
    leaf_function_id integer,
    frames blob not null -- leaf first, 32 bits each, little-endian: location_id + 2^31 * inlined
);

-- Has no row where the text is long; the view then joins the names itself.
create table stack_text (
    stack_id integer primary key,
    folded text not null
);

-- A row and an index entry for each frame of each stack would cost more than all the events, so
-- frames are nodes of the call tree, which stacks share. Stacks are ranked in the tree's order:
-- those that pass through a node have consecutive ranks. That leads from a function to its stacks.
create table node (
    node_id integer primary key,
    location_id integer not null,
    inlined integer not null,
    level integer not null, -- 0 at the root
    first_rank integer not null,
    last_rank integer not null
);

-- And this leads from a stack to its nodes. A row has the levels of one tier, level / 128.
create table path (
    stack_id integer,
    first_position integer,
    last_position integer not null,
    tier integer not null,
    rank integer not null,
    depth integer not null,
    nodes blob not null, -- a node_id in 8 decimal digits for each position
    primary key (stack_id, first_position)
) without rowid;

-- The numbers from 0 to below the greatest depth.
create table position (
    position integer primary key
);

create table total (
    kind_id integer,
    stack_id integer,
    samples integer not null,
    count real not null,
    value integer not null,
    squares real not null, -- the sum of each sample's value squared
    primary key (kind_id, stack_id)
) without rowid;

-- Totals by labels, block size and activity too, for the kinds that have any. A key may repeat.
create table subtotal (
    kind_id integer not null,
    stack_id integer not null,
    label_set_id integer not null,
    size integer not null,
    samples integer not null,
    count real not null,
    value integer not null,
    squares real not null,
    activity_id integer not null -- 0 for none
);

create table function_total (
    kind_id integer,
    function_id integer,
    self integer not null,
    total integer not null,
    primary key (kind_id, function_id)
) without rowid;

create table call_total (
    kind_id integer,
    callee_id integer,
    caller_id integer,
    total integer not null,
    primary key (kind_id, callee_id, caller_id)
) without rowid;
