-- Built once the tables are full, which is faster than keeping them up to date.
pragma threads = 2;

create index function_by_name on function (name);
create index location_by_function on location (function_id);
create index node_by_location on node (location_id);
create index phase_by_start on phase (recording_id, start_ns, end_ns);
create index path_by_rank on path (tier, rank);

-- The planner gets the proportions of a large profile, whatever this one's are, so that every
-- database has the same plans. Measured averages mislead it: one deep recursion can be most nodes.
-- Those for function, location and node are far too high on purpose, so that these tables are
-- searched and never scanned, and a join with them never seems to give so few rows that all events
-- could be scanned again for each. tests/e2e/test_store.py checks the common joins.
analyze sqlite_master;
delete from sqlite_stat1;
insert into sqlite_stat1 values
    ('recording', null, '4'),
    ('tag', 'tag', '8 2 1'),
    ('kind', 'sqlite_autoindex_kind_1', '8 1'),
    ('recording_kind', 'recording_kind', '32 8 1'),
    ('phase', 'phase_by_start', '16 16 1 1'),
    ('usage', null, '10000'),
    ('process', null, '64'),
    ('module', null, '64'),
    ('label', 'label', '1000 2 1'),
    ('context', null, '1000'),
    ('event', null, '10000000'),
    ('span', null, '1000000'),
    ('later_stretch', null, '1000000'),
    ('span_name', null, '16'),
    ('stall', null, '10000'),
    ('loop', null, '16'),
    ('peak_run', null, '1000'),
    ('function', 'function_by_name', '1000000000 1'),
    ('location', 'location_by_function', '4000000000 4'),
    ('node', 'node_by_location', '8000000000000 2000'),
    ('path', 'path', '200000 1 1'),
    ('path', 'path_by_rank', '200000 300 1'),
    ('position', null, '4096'),
    ('stack', null, '200000'),
    ('stack_text', null, '200000'),
    ('total', 'total', '400000 100000 1'),
    ('function_total', 'function_total', '16000 2000 1'),
    ('call_total', 'call_total', '64000 8000 4 1');
analyze sqlite_master;
