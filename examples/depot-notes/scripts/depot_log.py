#!/usr/bin/env python3
"""Complete ledger entries: exact bin, both dates included. Read-only."""
import argparse,csv,subprocess,sys
p=argparse.ArgumentParser(); p.add_argument('dir')
for o in ('bin','kind','sku'): p.add_argument('--'+o)
p.add_argument('--from',dest='lo',default=''); p.add_argument('--to',dest='hi',default='9999')
p.add_argument('--totals',action='store_true'); a=p.parse_args()
if a.totals and (a.bin or a.kind): p.error('--totals is for all bins and kinds')
def q(*x): return list(csv.DictReader(subprocess.check_output(['./depot',*x],cwd=a.dir,text=True).splitlines()))
K=sorted(r['sku'] for r in q('items')); S=[x for s in K for x in ('--sku',s)]; L=q('log',*S)
sign=dict(receive=1,issue=-1,adjust=1,move=0)
def net(R,s): return sum(sign[r['kind']]*int(r['units']) for r in R if r['sku']==s)
for r in q('stock',*S): assert net(L,r['sku'])==int(r['units']),r
R=[r for r in L if a.lo<=r['date']<=a.hi and a.kind in (None,r['kind']) and a.sku in (None,r['sku']) and a.bin in (None,r['bin'],r['to_bin'])]
w=csv.writer(sys.stdout,lineterminator='\n')
if a.totals:
    w.writerow('sku opening received issued adjusted closing'.split())
    for s in [a.sku] if a.sku else K:
        o=net([r for r in L if r['date']<a.lo],s)
        w.writerow([s,o,*[sum(int(r['units']) for r in R if r['sku']==s and r['kind']==k) for k in ('receive','issue','adjust')],o+net(R,s)])
else: w.writerows([list(L[0])]+[list(r.values()) for r in R])
