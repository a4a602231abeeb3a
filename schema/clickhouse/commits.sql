-- Which rows of tables.sql count. Both views are of one shard, which has all rows of its recordings.

-- A recording may have many commits. The one that reaches furthest counts.
create view if not exists last_commit as
select recording_id,
       argMax(commit_id, (duration_ns, state = 'finished', state != 'running', -complete_from_ns,
                          not followed, commit_id)) as last_commit_id
from {db}.recording
group by recording_id;

create view if not exists committed_batch as
select recording_id, commit_id, toUInt64(first_id + arrayJoin(range(id_count))) as batch_id
from (select recording_id, commit_id, batches.first as first_id, batches.count as id_count
      from {db}.recording
      array join batches
      where commit_id in (select last_commit_id from {db}.last_commit));
