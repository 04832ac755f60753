_base_ = ['./quickstart.py']

# The quickstart with its ten classes, which AdaNorm-T carries.
model = dict(
    generator=dict(num_classes=10, class_dim=32, placement='config-c'),
    discriminator=dict(num_classes=10))
