select kind, raw_value, phase, substr(folded, max(1, instr(folded, 'calls'))) as stack,
       (select group_concat(key || '=' || value, ' ')
        from (select * from event_labels where event_id = e.event_id order by key)) as labels,
       ending
from events e join stacks using (stack_id)
where kind in ('request', 'wall', 'holder', 'mapped')
order by raw_value
