# The keys of servers and routes, but tls, whose files the tests make.
listen: 0.0.0.0:9090
token: 007
state:
  url: mysql://state:pw@meta
sources:
  Shard-A:
    url: mysql://sync:pw@db-a:3306
    start: {file: binlog.000007, position: 120}
    buffer_retention: 7d
  shard-b: {url: "mysql://sync:pw@db-b", start: {time: 2026-01-05T10:00:00+08:00}}
targets:
  reporting: mysql://sync:pw@reports
pipelines:
  - name: orders
    from: [shard-a, shard-b]
    to: reporting
    key_order: column
    door_delete: always
    tables:
      - match: shop_*.orders_[0-15]
        into: shop.orders
        shard_column: shard
      - regex: crm\.(.*)
        except: ['crm\.tmp_\d+']
        into: café.{1}
        id: 7
        key_order: index
        disjoint_keys: true
  - name: billing
    from: shard-b
    to: reporting
    tables:
      - billing.*
