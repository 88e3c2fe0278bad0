#!/usr/bin/env python3
"""depot_stock.py DIR DATE|now [BIN...]: bin,sku,units at the CLOSE of DATE. Read-only."""
import csv,subprocess,sys,datetime as T
from collections import Counter
D,day,*bins=sys.argv[1:]
def rows(*a): return list(csv.DictReader(subprocess.check_output(['./depot',*a],cwd=D,text=True).splitlines()))
S=[x for r in rows('items') for x in ('--sku',r['sku'])]
c=Counter()
for r in rows('log',*S):
    if day!='now' and r['date']>day: continue
    u=int(r['units']); c[r['bin'],r['sku']]+=-u if r['kind'] in ('issue','move') else u
    if r['to_bin']: c[r['to_bin'],r['sku']]+=u
A=[] if day=='now' else ['--as-of',str(T.date.fromisoformat(day)+T.timedelta(1))]
for r in rows('stock',*S,*A): assert int(r['units'])==sum(v for k,v in c.items() if k[1]==r['sku']),r
print('bin,sku,units')
for (b,s),v in sorted(c.items()):
    if v and (not bins or b in bins): print(b,s,v,sep=',')
