"""firn's named layouts: fields, epoch in Unix ms, and unit in ms."""

PRESETS: dict[str, tuple[str, int, int]] = {
    "default": ("time:41,worker:10,seq:12", 1577808000000, 1),
    "classic": ("time:41,datacenter:5,worker:5,seq:12", 1577808000000, 1),
    "js53": ("time:32,worker:5,seq:16", 1577808000000, 1000),
    "leaf": ("time:41,worker:10,seq:12", 1288834974657, 1),
    "twitter": ("time:41,datacenter:5,worker:5,seq:12", 1288834974657, 1),
    "baidu": ("time:28,worker:22,seq:13", 1463673600000, 1000),
    "sonyflake": ("time:39,seq:8,worker:16", 1409529600000, 10),
    "discord": ("time:42,datacenter:5,worker:5,seq:12", 1420070400000, 1),
    "mybatis-plus": ("time:41,datacenter:5,worker:5,seq:12", 1288834974657, 1),
    "hutool": ("time:41,datacenter:5,worker:5,seq:12", 1288834974657, 1),
    "bwmarrin": ("time:41,worker:10,seq:12", 1288834974657, 1),
    "shardingsphere": ("time:41,worker:10,seq:12", 1477958400000, 1),
    "cosid": ("time:41,worker:10,seq:12", 1577203200000, 1),
    "idgen": ("time:41,worker:10,seq:12", 1420070400000, 1),
    "katsubushi": ("time:41,worker:10,seq:12", 1420070400000, 1),
    "yitter": ("time:41,worker:6,seq:6", 1582136402000, 1),
    "tsid": ("time:42,worker:10,seq:12", 1577836800000, 1),
    "instagram": ("time:41,worker:13,seq:10", 1314220021721, 1),
    "mastodon": ("time:48,seq:16", 0, 1),
    "sonyflake2": ("time:39,seq:8,worker:16", 1735689600000, 10),
}
