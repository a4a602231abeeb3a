-- Built once the tables are full, which is faster than keeping them up to date.
create unique index function_by_name on function (name);
create index location_by_function on location (function_id);
create index node_by_location on node (location_id);
create index path_by_rank on path (rank);

pragma analysis_limit = 2000;
analyze;
