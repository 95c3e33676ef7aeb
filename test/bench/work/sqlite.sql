create table t(id integer primary key, name text, value real);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 60000)
insert into t select i, printf('name %d', i * 7919 % 10007), i / 7.0 from n;
create index by_name on t(name);
select count(*), sum(a.value) from t a join t b on a.name = b.name where a.id % 3 = 0;
select count(*) from (select upper(name), avg(value) from t group by 1 order by 2);
update t set value = length(replace(name, 'a', 'bb')) where name like '%7%';
