# The keys of transforms, modes and two-way pairs.
state: mysql://state:pw@meta
sources: {east: "mysql://sync:pw@east", west: "mysql://sync:pw@west"}
targets: {east: "mysql://sync:pw@east", west: "mysql://sync:pw@west"}
pipelines:
  - name: report
    from: east
    to: west
    tables:
      - match: shop.orders
        into: report.orders_{shard}
        shard_by: user_id % 2
        shards: 08-09
        exclude: [secret]
        rename: {id: numéro}
        filter: status != "draft"
        skip: [insert, delete]
        sync_mode: field
        mask: {phone: "stars(value, 3, 4)"}
        compute:
          total: {expr: price * qty, type: "decimal(12, 2)"}
        redundant:
          buyer: {from: customer, by: user_id, take: name}
          city: {from: crm.city, by: [country, zip], take: name}
        also:
          - copy.orders
          - {into: report.versions, mode: history, include: id}
  - {name: out, from: east, to: west, tables: [crm.*], sync_mode: field, two_way: {channel: 7, home: source}}
  - {name: back, from: west, to: east, tables: [crm.*], two_way: {channel: 7, home: target}}
