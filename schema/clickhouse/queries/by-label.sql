-- All events that have one set of labels are taken for one.

-- receive costs (event_id, kind, value, count)
select label_set_id, :kind, sum(sum_value), sum(sum_count)
from {costs_by_context}
where label_set_id != 0
group by label_set_id

-- receive event_labels (event_id, key, value)
select distinct label_set_id, key, label
from (select label_set_id, labels.key as keys, labels.value as texts from context{all} where {is_chosen_context})
array join keys as key, texts as label
