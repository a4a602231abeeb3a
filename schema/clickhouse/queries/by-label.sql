-- All events that have one set of labels are taken for one.

-- receive costs (event_id, kind, value, count)
select label_set_id, :kind, sum(sum_value), sum(sum_count)
from {costs_by_context}
where label_set_id != 0
group by label_set_id

-- receive event_labels (event_id, key, value)
select distinct label_set_id, labels.key, labels.value
from context{all}
array join labels
where {is_chosen_context}
