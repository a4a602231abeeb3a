-- A label may have another value in each request, so the server ranks the labels too. All events
-- that have one label are taken for one.

-- define label_id
intDiv(cityHash64(key, label), 2)

-- define labels
(select label_set_id, key, label
 from (select label_set_id, labels.key as keys, labels.value as texts from context{all} where {is_chosen_context})
 array join keys as key, texts as label
 where key in (select key from chosen_keys)
 group by label_set_id, key, label)

-- receive all_keys (key)
select arrayJoin(labels.key) as key from context{all} where {is_chosen_context} group by key

-- send chosen_keys (key String)
select key from all_keys where key like :key

-- receive costs (event_id, kind, value, count)
select {label_id}, :kind, sum(set_value) as label_value, sum(set_count)
from (select label_set_id, sum(sum_value) as set_value, sum(sum_count) as set_count
      from {costs_by_context}
      group by label_set_id) as sets
all inner join {labels} as l using label_set_id
group by key, label
order by label_value desc, key, label
limit :limit

-- send ranked (label_id UInt64)
select event_id from costs

-- receive event_labels (event_id, key, value)
select {label_id}, key, label from {labels} where {label_id} in (select label_id from ranked) group by key, label
