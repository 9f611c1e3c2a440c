-- One row per list of forgotten customers that has been applied to the schema.
create table {{ table }} (
    version text primary key,
    erased_at timestamptz not null default now()
);
comment on column {{ table }}.version is 'The version of the list.';
comment on column {{ table }}.erased_at is 'When its customers were deleted.';
comment on table {{ table }} is {{ ("One row per applied list of erased customers. " ~ mark) | literal }}
