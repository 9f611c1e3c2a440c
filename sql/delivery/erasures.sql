-- One row per list of forgotten customers that has been applied to the schema.
create table {{ table }} (
    version text primary key,
    erased_at timestamptz not null default now()
);
comment on table {{ table }} is {{ mark | literal }}
