-- receive last_allocations (process_id, last_alloc_ns)
select process_key, max(time_ns)
from {events}
where {is_block}
group by process_key

-- send owners (process_key UInt64, owner_from_ns Int64, quarter_ns Int64, ended_early Int64)
select process_id, from_ns, quarter_ns, ended_early from owners

-- receive blocks (stack_id, ended_early, value, squares, largest, born, freed)
select stack_id, ended_early, sum(value), sum(toFloat64(value) * value), max(raw_value),
       least(3, greatest(0, intDiv(time_ns - owner_from_ns, quarter_ns))) as born,
       if({free_ns} = {never}, 4, least(3, greatest(0, intDiv(end_ns - owner_from_ns, quarter_ns)))) as freed
from event{all} as e
all inner join (select context_id, is_import, live_from_ns, live_to_ns, owner_from_ns, quarter_ns, ended_early
                from {contexts} as c all inner join owners using process_key) as c using context_id
where {is_block} and born < freed
group by stack_id, ended_early, born, freed
