-- One row per night in the schema. The `current_` views show the latest of them.
create table if not exists {{ path(delivered) }} (
    as_of date primary key,
    run_id text not null,
    delivered_at timestamptz not null default now()
);
alter table {{ path(delivered) }} add revision integer not null default 0;
comment on column {{ path(delivered) }}.as_of is 'The night.';
comment on column {{ path(delivered) }}.run_id is 'The run that was delivered for it.';
comment on column {{ path(delivered) }}.delivered_at is 'When it was delivered.';
comment on column {{ path(delivered) }}.revision is 'How often its changes had been counted again.';
comment on table {{ path(delivered) }} is {{ ("One row per delivered night. " ~ mark) | literal }}
