_base_ = ['{{$STRANSGAN_CONFIGS:}}/stransgan/quickstart.py']

custom_imports = dict(imports=['row_attention'])
model = dict(generator=dict(attention=dict(type='RowAttention', rel_pos=True)))
